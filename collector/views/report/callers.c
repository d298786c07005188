/* Each function's costs, split by the function that called it. */
#include "base/memory.h"
#include "views/report/cost_table.h"
#include <math.h>

enum { USUAL_FUNCTIONS = 10, USUAL_CALLERS = 5 };

struct caller {
    uint32_t function; /* NO_INDEX for the root */
    struct costs costs;
    uint64_t self[PROFILE_MAX_EVENTS], total[PROFILE_MAX_EVENTS], error[PROFILE_MAX_EVENTS];
};

/* The paths of function f are first[f], next[first[f]], ... up to NO_INDEX. */
struct path_lists {
    uint32_t *first, *next;
    uint32_t *slot; /* scratch: for each function and the root, 1 + its index among the callers */
};

static struct path_lists list_paths(const struct profile *profile)
{
    struct path_lists lists = {
        .first = xcalloc(profile->function_count, sizeof(uint32_t)),
        .next = xcalloc(profile->path_count, sizeof(uint32_t)),
        .slot = xcalloc(profile->function_count + 1, sizeof(uint32_t)),
    };
    for (size_t i = 0; i < profile->function_count; i++)
        lists.first[i] = NO_INDEX;
    for (uint32_t path = 1; path < profile->path_count; path++) {
        lists.next[path] = lists.first[profile->paths[path].function];
        lists.first[profile->paths[path].function] = path;
    }
    return lists;
}

static uint32_t *slot_of(const struct path_lists *lists, uint32_t caller)
{
    return &lists->slot[caller == NO_INDEX ? 0 : caller + 1];
}

static void add_path(struct caller *caller, const struct path *path, unsigned event_count)
{
    caller->costs.calls += path->costs.calls;
    caller->costs.counted |= path->costs.counted;
    for (unsigned event = 0; event < event_count; event++) {
        caller->self[event] += path->costs.self[event];
        caller->total[event] += path->outermost ? path->costs.total[event] : 0;
        caller->error[event] =
            (uint64_t)fmin(hypot((double)caller->error[event], (double)path->costs.error[event]), 0x1p63);
    }
}

static struct caller *find_callers(const struct profile *profile, const struct path_lists *lists,
                                   uint32_t function, size_t *count)
{
    struct caller *callers = NULL;
    *count = 0;
    for (uint32_t index = lists->first[function]; index != NO_INDEX; index = lists->next[index]) {
        const struct path *path = &profile->paths[index];
        uint32_t caller = path->parent == ROOT_PATH ? NO_INDEX : profile->paths[path->parent].function;
        uint32_t *slot = slot_of(lists, caller);
        if (!*slot || !callers) {
            APPEND(callers, *count)->function = caller;
            *slot = (uint32_t)*count;
        }
        add_path(&callers[*slot - 1], path, profile->event_count);
    }
    for (size_t i = 0; i < *count; i++) {
        struct caller *caller = &callers[i];
        caller->costs.self = caller->self;
        caller->costs.total = caller->total;
        caller->costs.error = caller->error;
        *slot_of(lists, caller->function) = 0;
    }
    return callers;
}

static void add_to_table(struct cost_table *table, uint32_t function, const struct ranked *callers,
                         size_t count)
{
    const struct report *report = table->report;
    size_t limit = report->filter || report->limit == 0 || report->csv ? SIZE_MAX : USUAL_CALLERS;
    if (!report->csv) {
        cost_table_add(table, function, &report->profile->functions[function].costs, report->labels[function],
                       function);
        table_style_row(table->table, STYLE_BOLD);
    }
    for (size_t i = 0; i < count && i < limit; i++) {
        char *label = callers[i].function == NO_INDEX
                          ? xstrdup("  with no caller")
                          : xasprintf("  from %s", report->labels[callers[i].function]);
        cost_table_add(table, function, callers[i].costs, label, callers[i].function);
        table_text(table->table, callers[i].function == NO_INDEX
                                     ? ""
                                     : report->profile->functions[callers[i].function].name);
        free(label);
    }
    if (count <= limit)
        return;
    uint64_t rest[PROFILE_MAX_EVENTS] = {0};
    event_set counted = 0;
    for (const struct ranked *caller = callers + limit; caller < callers + count; caller++) {
        counted |= caller->costs->counted;
        for (unsigned event = 0; event < report->profile->event_count; event++)
            rest[event] += (table->lead == SORT_SELF ? caller->costs->self : caller->costs->total)[event];
    }
    char *label = xasprintf("  from %zu more", count - limit);
    cost_table_add_rest(table, counted, rest, label);
    free(label);
}

static void add_function(const struct report *report, const struct path_lists *lists, uint32_t function,
                         struct cost_table *table)
{
    size_t count;
    struct caller *callers = find_callers(report->profile, lists, function, &count);
    struct ranked *rows = xcalloc(count, sizeof *rows);
    for (uint32_t i = 0; i < count; i++)
        rows[i] = (struct ranked){i, callers[i].function, &callers[i].costs};
    report_sort(report, SORT_SELF, rows, count);
    add_to_table(table, function, rows, count);
    free(rows);
    free(callers);
}

bool callers_print(const struct report *report, FILE *out)
{
    size_t count;
    struct ranked *functions = report_rank_functions(report, SORT_SELF, &count);
    struct path_lists lists = list_paths(report->profile);
    struct cost_table table = cost_table_begin(
        report, &report->profile->totals, report->sort == SORT_TOTAL ? SORT_TOTAL : SORT_SELF, "caller", out);
    for (size_t i = 0; i < count && i < report_limit(report, USUAL_FUNCTIONS); i++) {
        if (i > 0 && !report->csv)
            table_row(table.table);
        add_function(report, &lists, functions[i].function, &table);
    }
    if (cost_table_finish(&table, out))
        cost_table_explain_width(out);
    free(lists.first);
    free(lists.next);
    free(lists.slot);
    free(functions);
    return true;
}
