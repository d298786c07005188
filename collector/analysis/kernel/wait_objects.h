/* The files, sockets and locks that waits were for, and the code that held the locks. */
#ifndef PMCB_ANALYSIS_WAIT_OBJECTS_H
#define PMCB_ANALYSIS_WAIT_OBJECTS_H

#include "analysis/timeline/timeline.h"

struct wait_object {
    char *name;
    uint64_t time, count;
    const char **holder;   /* function names from the outermost; they last as long as the profile */
    uint32_t holder_depth; /* 0 if it is not known */
};

/* Longest first. Waits for something unknown are in none of them. */
struct wait_objects {
    struct wait_object *items;
    size_t count;
};

/* Start with NULL. */
struct object_tally;

/* Notes that `time` of the wait is to go into `list`. */
void object_tally_add(struct object_tally **tally, struct wait_objects *list,
                      const struct timeline_wait *wait, uint64_t time);

/* Fills all those lists, and frees the tally. */
void object_tally_finish(struct object_tally *tally, const struct profile *profile);

void wait_objects_free(struct wait_objects *list);

#endif
