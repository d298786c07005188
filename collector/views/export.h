/* What each format of `pmcb export` is given. commands/export.c lists them. */
#ifndef PMCB_EXPORT_H
#define PMCB_EXPORT_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct profile;
struct selection;

struct export_request {
    struct profile *profile;           /* a writer may add notices */
    const char *path;                  /* of the recording */
    const struct selection *selection; /* that it was read with */
    unsigned event;        /* --event as an index of the profile's events; wall if it was not given */
    uint64_t min_duration; /* of what a timeline shows, in ns */
};

/* A writer prints its own errors. Its caller checks `out` for errors in writing. */
typedef bool export_writer(const struct export_request *request, FILE *out);

#endif
