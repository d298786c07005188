/* The columns that the flat, tree, caller and thread views share. */
#ifndef PMCB_COST_TABLE_H
#define PMCB_COST_TABLE_H

#include "views/report/report.h"

struct cost_table {
    const struct report *report;
    const struct totals *totals; /* what shares are shares of */
    enum sort_key lead;          /* SORT_SELF or SORT_TOTAL: the figure that comes first, with its share */
    struct table *table;
};

/* `keys` names the view's own columns, which lead in CSV. It adds their cells at the end of each row. */
struct cost_table cost_table_begin(const struct report *report, const struct totals *totals,
                                   enum sort_key lead, const char *keys, FILE *out);

/* `label` names the function `named`, which may be NO_INDEX, or a caller of the one whose costs these are. */
void cost_table_add(struct cost_table *table, uint32_t function, const struct costs *costs, const char *label,
                    uint32_t named);

/* A dim row for the sum of rows that were left out, or for what belongs to no function. */
void cost_table_add_rest(struct cost_table *table, event_set counted, const uint64_t *costs,
                         const char *label);

/* Such a row for `rows`, labelled with how many they are. */
void cost_table_add_remaining(struct cost_table *table, const struct ranked *rows, size_t count,
                              const char *before, const char *after);

/* A row for something other than one of the profile's functions. */
void cost_table_add_other(struct cost_table *table, const struct function *other, const char *label);

/* Returns true if some events did not fit, for cost_table_explain_width(). */
bool cost_table_finish(struct cost_table *table, FILE *out);
void cost_table_explain_width(FILE *out);

#endif
