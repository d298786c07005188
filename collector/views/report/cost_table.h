/* The columns that the flat, tree, caller and thread views share, as a table and as CSV. */
#ifndef PMCB_COST_TABLE_H
#define PMCB_COST_TABLE_H

#include "base/csv.h"
#include "base/table.h"
#include "views/report/report.h"

struct cost_table {
    const struct report *report;
    const struct totals *totals; /* what shares are shares of */
    enum sort_key lead;          /* SORT_SELF or SORT_TOTAL: the figure that comes first, with its share */
    bool shows_modules;
    struct table *table;
};

struct cost_table cost_table_begin(const struct report *report, const struct totals *totals,
                                   enum sort_key lead);
void cost_table_add(struct cost_table *table, uint32_t index, const struct costs *costs, const char *label);

/* Ends the row with the module of the function that its label names. */
void cost_table_add_module(struct cost_table *table, uint32_t function);

/* A dim row for the sum of rows that were left out, or for what belongs to no function. */
void cost_table_add_rest(struct cost_table *table, event_set counted, const uint64_t *costs,
                         const char *label);

/* Returns true if some events did not fit, for cost_table_explain_width(). */
bool cost_table_finish(struct cost_table *table, FILE *out);
void cost_table_explain_width(FILE *out);

/* These follow a view's own leading fields, and end the row. */
void cost_csv_titles(struct csv *csv, const struct report *report);
void cost_csv_row(struct csv *csv, const struct report *report, uint32_t function, const struct costs *costs);
void cost_csv_rest(struct csv *csv, const struct report *report, event_set counted, uint64_t *costs,
                   const char *name);

#endif
