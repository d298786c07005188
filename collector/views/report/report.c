/* Which rows a report shows, and in what order. */
#include "views/report/report.h"
#include "base/memory.h"
#include "base/progress.h"
#include "common/suggest.h"
#include <string.h>

void report_prepare(struct report *report)
{
    report->labels = labels_make(report->profile, report->names);
    ratios_find(report->profile, &report->ratios);
}

void report_load_kernel(struct report *report)
{
    report->kernel = kernel_trace_load(report->profile);
}

void report_load_markers(struct report *report)
{
    report_load_kernel(report);
    report->markers = markers_load(report->profile, report->kernel);
}

void report_release(struct report *report)
{
    markers_free(report->markers);
    kernel_trace_free(report->kernel);
    labels_free(report->labels);
    report->labels = NULL;
}

size_t report_limit(const struct report *report, size_t usual)
{
    if (report->limit == LIMIT_USUAL)
        return report->csv || report->json ? SIZE_MAX : usual;
    return report->limit ?: SIZE_MAX;
}

struct table *report_table(const struct report *report, FILE *out)
{
    return report->csv ? table_new_csv(out) : table_new();
}

void add_event_column(struct table *table, const char *event, const char *figure, struct column column)
{
    char *key = xasprintf("%s_%s", event, figure);
    column.group = column.group ?: event;
    column.key = key;
    table_column(table, column);
    free(key);
}

bool report_wants_function(const struct report *report, uint32_t index)
{
    const struct function *function = &report->profile->functions[index];
    return globs_match(report->module, function->module) && function_matches(report->filter, function);
}

void report_explain_no_match(const struct report *report)
{
    const struct profile *profile = report->profile;
    struct suggestion suggestion = {.typed = report->filter};
    bool has_module = false, has_part = false;
    for (uint32_t i = 0; i < profile->function_count; i++) {
        const struct function *function = &profile->functions[i];
        if (report_wants_function(report, i))
            return;
        if (!globs_match(report->module, function->module))
            continue;
        has_module = true;
        has_part |= strstr(function->name, report->filter) != NULL;
        suggestion_offer(&suggestion, function->short_name);
    }
    if (profile->function_count == 0)
        return;
    if (!has_module)
        notice("no module matches '%s'; give a file's base name or a glob, such as 'libc*'", report->module);
    else if (has_part)
        notice("no function matches '%s'; did you mean '*%s*'?", report->filter, report->filter);
    else if (suggestion.best)
        notice("no function matches '%s'; did you mean '%s'?", report->filter, suggestion.best);
    else
        notice("no function matches '%s'; 'pmcb report --limit 0' lists them all", report->filter);
}

struct ordering {
    enum sort_key key;
    unsigned event;
};

static double weight(struct ordering ordering, const struct costs *costs)
{
    switch (ordering.key) {
    case SORT_TOTAL:
        return (double)costs->total[ordering.event];
    case SORT_CALLS:
        return (double)costs->calls;
    case SORT_PER_CALL:
        return costs->calls ? (double)costs->total[ordering.event] / (double)costs->calls : -1;
    case SORT_NAME:
        return 0;
    default:
        return (double)costs->self[ordering.event];
    }
}

/* Functions are numbered in the order of their names. */
static int compare_rows(const void *left, const void *right, void *context)
{
    const struct ranked *a = left, *b = right;
    struct ordering ordering = *(struct ordering *)context;
    double difference = weight(ordering, b->costs) - weight(ordering, a->costs);
    if (difference == 0 && ordering.key != SORT_NAME) {
        ordering.key = SORT_TOTAL;
        difference = weight(ordering, b->costs) - weight(ordering, a->costs);
    }
    if (difference == 0)
        difference = (double)a->function - (double)b->function;
    return (difference > 0) - (difference < 0);
}

void report_sort(const struct report *report, enum sort_key usual, struct ranked *rows, size_t count)
{
    struct ordering ordering = {report->sort ?: usual, report->event};
    if (count > 1)
        qsort_r(rows, count, sizeof *rows, compare_rows, &ordering);
}

size_t report_select(const struct report *report, enum sort_key usual, const struct totals *totals,
                     struct ranked *rows, size_t count)
{
    double least = report->least_share * (double)totals_of_program(totals, report->event);
    struct ordering measure = {(report->sort ?: usual) == SORT_TOTAL ? SORT_TOTAL : SORT_SELF, report->event};
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (weight(measure, rows[i].costs) >= least && report_wants_function(report, rows[i].function))
            rows[kept++] = rows[i];
    report_sort(report, usual, rows, kept);
    return kept;
}

struct ranked *report_rank_functions(const struct report *report, enum sort_key usual, size_t *count)
{
    const struct profile *profile = report->profile;
    struct ranked *rows = xcalloc(profile->function_count, sizeof *rows);
    for (uint32_t i = 0; i < profile->function_count; i++)
        rows[i] = (struct ranked){i, i, &profile->functions[i].costs};
    *count = report_select(report, usual, &profile->totals, rows, profile->function_count);
    return rows;
}

struct ranked *report_rank_group(const struct report *report, const struct group *group, size_t *count)
{
    struct ranked *rows = xcalloc(group->row_count, sizeof *rows);
    for (uint32_t i = 0; i < group->row_count; i++)
        rows[i] = (struct ranked){i, group->rows[i].function, &group->rows[i].costs};
    *count = report_select(report, SORT_SELF, &group->totals, rows, group->row_count);
    return rows;
}

bool *report_wanted_paths(const struct report *report)
{
    const struct profile *profile = report->profile;
    bool *functions = xcalloc(profile->function_count, sizeof *functions);
    bool *paths = xcalloc(profile->path_count, sizeof *paths);
    for (uint32_t i = 0; i < profile->function_count; i++)
        functions[i] = report_wants_function(report, i);
    for (size_t i = 1; i < profile->path_count; i++)
        paths[i] = paths[profile->paths[i].parent] || functions[profile->paths[i].function];
    for (size_t i = profile->path_count; i-- > 1;)
        paths[profile->paths[i].parent] |= paths[i];
    free(functions);
    return paths;
}

static bool show_progress(void *context, uint64_t done, uint64_t total)
{
    bool *begun = context;
    if (!*begun)
        progress_begin("reading each call", total);
    *begun = true;
    progress_update(done);
    return true;
}

struct distributions *report_distributions(const struct report *report)
{
    bool begun = false;
    struct distributions *all = distributions_compute(report->profile, show_progress, &begun);
    progress_end();
    if (distributions_caveat(all))
        profile_add_notice(report->profile, NOTICE_WARNING, "%s", distributions_caveat(all));
    return all;
}
