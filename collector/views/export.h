/* The formats of `pmcb export`. To add one, write its function and list it in export.c. */
#ifndef PMCB_EXPORT_H
#define PMCB_EXPORT_H

#include <stdbool.h>
#include <stdio.h>

struct profile;

struct export_request {
    struct profile *profile; /* a writer may add notices */
    const char *path;        /* of the recording */
    unsigned event;          /* --event as an index of the profile's events; wall if it was not given */
};

struct export_format {
    const char *name;
    const char *suffix; /* an output file that ends in it needs no --format */
    bool is_binary;     /* never written to a terminal */
    /* Prints its own errors. The caller checks `out` for errors in writing. */
    bool (*write)(const struct export_request *request, FILE *out);
};

/* Returns NULL past the last one. */
const struct export_format *export_format_at(unsigned index);

#endif
