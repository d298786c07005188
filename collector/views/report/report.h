/* The views of `pmcb report`. Each prints a table, or CSV, and returns false after printing an error. */
#ifndef PMCB_REPORT_H
#define PMCB_REPORT_H

#include "analysis/kernel/markers.h"
#include "analysis/profile/groups.h"
#include "analysis/timeline/distribution.h"
#include "base/table.h"
#include "views/costs.h"
#include "views/ratios.h"

enum sort_key { SORT_USUAL, SORT_SELF, SORT_TOTAL, SORT_CALLS, SORT_PER_CALL, SORT_NAME, SORT_IMBALANCE };

#define LIMIT_USUAL SIZE_MAX

/* What the user asked for. */
struct report {
    struct profile *profile;
    unsigned event; /* rows are ranked by it, and it is shown in most detail */
    enum sort_key sort;
    size_t limit;       /* 0 is none; read it with report_limit() */
    double least_share; /* of the event, for a row to be shown; negative for the view's usual one */
    uint32_t depth;     /* of the tree; 0 is no limit */
    const char *filter; /* globs for names, or NULL */
    const char *module; /* globs for modules, or NULL */
    enum label_length names;
    bool csv, json;
    bool is_grouped;
    enum group_kind group;
    bool is_by_module, is_inverted;
    bool wants_distributions, wants_lines, shows_files;
    bool shows_waits_apart;

    /* Set by report_prepare() */
    char **labels; /* for each function */
    struct ratios ratios;

    /* Only the views that need these load them, since that reads the timeline. */
    struct kernel_trace *kernel;
    struct markers *markers;
};

void report_prepare(struct report *report);
void report_load_kernel(struct report *report);
void report_load_markers(struct report *report); /* and the kernel trace */
void report_release(struct report *report);

/* How many rows to show, where a table usually has `usual`. CSV and JSON usually have all. */
size_t report_limit(const struct report *report, size_t usual);

/* A table in the format that was asked for. */
struct table *report_table(const struct report *report, FILE *out);

/* Adds a column under the event's name, whose key is such as "wall_self". */
void add_event_column(struct table *table, const char *event, const char *figure, struct column column);

/* A dim sentence under a table of text. */
#define report_remark(report, out, ...) ((report)->csv ? (void)0 : terminal_say(out, STYLE_DIM, __VA_ARGS__))

/* "file.c:12", with the directory if names are full. The caller frees it. */
char *source_label(const char *file, uint32_t line, enum label_length length);

bool report_wants_function(const struct report *report, uint32_t function);

/* Says so, with a suggestion, if --filter or --module leaves no function. */
void report_explain_no_match(const struct report *report);

/* A function or a path, with its costs. */
struct ranked {
    uint32_t index, function;
    const struct costs *costs;
};

void report_sort(const struct report *report, enum sort_key usual, struct ranked *rows, size_t count);

/* Drops what the filters exclude, and sorts the rest. Returns how many are left. */
size_t report_select(const struct report *report, enum sort_key usual, const struct totals *totals,
                     struct ranked *rows, size_t count);

/* The same for all of the profile's functions, or for a group's. The caller frees the result. */
struct ranked *report_rank_functions(const struct report *report, enum sort_key usual, size_t *count);
struct ranked *report_rank_group(const struct report *report, const struct group *group, size_t *count);

/* For each path, whether it leads to or lies below a wanted function. The caller frees it. */
bool *report_wanted_paths(const struct report *report);

/* Shows progress, and adds a notice if calls are missing. */
struct distributions *report_distributions(const struct report *report);

/* What was recorded, and each event's total, with the shim's share and what is unplaced. */
void heading_print(const struct report *report, FILE *out);
void heading_print_totals(const struct report *report, FILE *out);

/* If idle threads' waits would fill a ranking by wall time, the first ranks by cpu, and the second lists
 * them. */
void idle_lead_with_cpu(struct report *report);
void idle_print_waits(const struct report *report, FILE *out);

bool flat_print(const struct report *report, FILE *out);
bool groups_print(const struct report *report, FILE *out);
bool tree_print(const struct report *report, FILE *out);
bool inverted_print(const struct report *report, FILE *out);
bool lines_print(const struct report *report, FILE *out);
bool modules_print(const struct report *report, FILE *out);
bool callers_print(const struct report *report, FILE *out);
bool declined_print(const struct report *report, FILE *out);
bool ranks_print(const struct report *report, FILE *out);
bool regions_print(const struct report *report, FILE *out);
bool distributions_print(const struct report *report, FILE *out);
bool report_write_json(const struct report *report, FILE *out);

/* What distributions_print() shows for one function; nothing if no call of it was measured. */
void distribution_print(const struct report *report, const struct distributions *all, uint32_t function,
                        FILE *out);

/* Parts of the JSON object. */
void costs_write_json(const struct profile *profile, const struct costs *costs, struct json *json);
void declined_write_json(const struct report *report, struct json *json);
void inverted_write_json(const struct report *report, struct json *json);
void lines_write_json(const struct report *report, struct json *json);
void modules_write_json(const struct report *report, struct json *json);
void ranks_write_json(const struct report *report, struct json *json);

#endif
