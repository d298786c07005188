/* The lines that show how the rows of a tree hang together. */
#ifndef PMCB_REPORT_BRANCHES_H
#define PMCB_REPORT_BRANCHES_H

#include "views/report/cost_table.h"

/* A chain of only children stays at one level, so that indentation grows only where the tree forks. */
enum branch_kind { BRANCH_MIDDLE, BRANCH_LAST, BRANCH_ONLY, BRANCH_KINDS };

struct branches {
    unsigned levels; /* past this many, indentation starts again from the left */
    enum branch_kind kinds[PROFILE_MAX_DEPTH + 2]; /* at each level of indentation */
};

/* Also keeps room for them in the table. */
void branches_begin(struct branches *branches, struct table *table, FILE *out);

/* The level of `count` children of a row. Rows at the top are at level 0. */
unsigned branches_below(const struct branches *branches, unsigned parent_level, size_t count);

/* The label of child `index` of `count`, with its lines. The caller frees it. */
char *branches_draw(struct branches *branches, unsigned level, size_t index, size_t count, const char *label);

#endif
