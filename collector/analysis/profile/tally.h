/* Adds up the costs of some threads, by path and by function. Private to analysis/. */
#ifndef PMCB_ANALYSIS_TALLY_H
#define PMCB_ANALYSIS_TALLY_H

#include "analysis/profile/thread_reader.h"

struct index_list {
    uint32_t *indexes;
    size_t count;
};

struct tally {
    const struct profile *profile;
    struct path *paths;
    struct function *functions;
    struct region *regions; /* NULL if they are not wanted */
    struct totals totals;   /* of all threads added */
    struct totals latest;   /* of the last one */

    /* What the threads ran; sorted by tally_finish(). All work is in proportion to these. */
    struct index_list used_paths, used_functions;

    uint64_t *values;
    double *variances;    /* by path and event */
    double *calibrations; /* by path: ns */
    struct function_sums *sums;
    struct settling *scratch;
    uint32_t thread_count;
    uint32_t thread; /* the one being added */
};

/* Fills in the costs of `paths` and `functions`: the profile's own, or copies of them. */
struct tally *tally_new(const struct profile *profile, struct path *paths, struct function *functions);

/* Reads all nodes of a thread that was just opened. */
void tally_add(struct tally *tally, struct thread_reader *reader);

void tally_finish(struct tally *tally);
void tally_clear(struct tally *tally);
void tally_free(struct tally *tally);

enum { VALUES_IN_TOTALS = 4 }; /* for each event */

/* Points `totals` at zeroed values, and returns the end of those that it took. */
uint64_t *totals_attach(struct totals *totals, uint64_t *values, unsigned event_count);
void totals_add(struct totals *sum, const struct totals *part, unsigned event_count);

#endif
