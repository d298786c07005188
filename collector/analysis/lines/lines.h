/* Self cost by line of source. The lines of a function add up to the function. */
#ifndef PMCB_ANALYSIS_LINES_H
#define PMCB_ANALYSIS_LINES_H

#include "analysis/profile/profile.h"

struct line_cost {
    uint32_t function;
    uint32_t line;       /* 0 for the part of the function's cost that has none */
    const char *file;    /* the function's own if the line is 0; perhaps "" */
    const char *inlined; /* the name of the inlined function that the line is in, or NULL */
    uint64_t *self;      /* by event */
};

struct line_costs {
    struct line_cost *each; /* by function, file and line; each has some cost */
    size_t count;
    uint64_t *values;
};

/* Reads the threads again. The result lasts no longer than the profile. */
struct line_costs line_costs_read(const struct profile *profile);
void line_costs_free(struct line_costs *lines);

/* Adds a notice that says how to supply DWARF, if modules without it hold much of the event. */
void lines_explain_missing(struct profile *profile, unsigned event);

/* The same advice as the end of a sentence. The caller frees it. */
char *lines_advice(const struct profile *profile);

#endif
