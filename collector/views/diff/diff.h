/* The views of `pmcb diff`. */
#ifndef PMCB_DIFF_H
#define PMCB_DIFF_H

#include "analysis/comparison/comparison.h"
#include <stdio.h>

struct diff {
    const struct comparison *comparison;
    const char *names[SIDES];
    size_t limit; /* of rows */
    bool by_path;
    char **warnings; /* about the recordings */
    size_t warning_count;
};

/* A function or a path. */
struct diff_row {
    const struct compared_function *function;
    uint32_t path; /* NO_INDEX for a function */
    const bool *present;
    const struct change *change;
    bool is_regression;
};

static inline bool diff_row_lacks_calls(const struct diff_row *row)
{
    return row->path != NO_INDEX && row->function->is_only_counted;
}

/* Regressions, other changes of cost, changes of calls, and then the rest. The caller frees them. */
struct diff_row *diff_rows(const struct comparison *comparison, bool by_path, size_t *count);

/* Lists the functions of a path from the outermost, and returns how many. */
uint32_t diff_frames(const struct comparison *comparison, uint32_t path,
                     uint32_t functions[PROFILE_MAX_DEPTH]);

void diff_print(const struct diff *diff, FILE *out);
void diff_write_json(const struct diff *diff, FILE *out);

#endif
