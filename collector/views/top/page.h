/* One screenful of `pmcb top`, as plain text. */
#ifndef PMCB_TOP_PAGE_H
#define PMCB_TOP_PAGE_H

#include "views/top/activity.h"
#include <stdio.h>

enum {
    SORT_BY_CALLS = -1,
    PAGE_HEADING_LINES = 5, /* the last two are the table's titles */
};

struct page {
    int sort; /* an event, or SORT_BY_CALLS */
    bool is_tree;
    bool sorts_by_total; /* a tree always does */
    bool has_ended;
    size_t first_row, row_limit;
    unsigned width;
};

/* Moves `first_row` back if it is past the end. */
void page_print(struct page *page, const struct top_activity *activity, FILE *out);

#endif
