#include "views/report/cost_table.h"
#include <math.h>
#include <string.h>

/* What goes first in a narrow terminal is listed last. */
enum importance {
    KEEP,
    CALLS,
    SECOND_FIGURE,
    ERROR,
    RATIO,
    OTHER_EVENT,
    PER_CALL,
    MODULE,
    OTHER_SECOND_FIGURE,
    BAR
};

enum { BAR_WIDTH = 8 };
static const double DOUBTFUL_ERROR = 0.25;

static bool has_several_modules(const struct profile *profile)
{
    for (size_t i = 1; i < profile->function_count; i++)
        if (strcmp(profile->functions[i].module, profile->functions[0].module) != 0)
            return true;
    return false;
}

static void add_column(struct table *table, const char *group, const char *title, enum importance importance)
{
    table_column(table, (struct column){.title = title, .group = group, .dispensable = importance});
}

struct cost_table cost_table_begin(const struct report *report, const struct totals *totals,
                                   enum sort_key lead)
{
    const struct profile *profile = report->profile;
    const char *chosen = profile->events[report->event].name;
    const char *first = lead == SORT_SELF ? "self" : "total", *second = lead == SORT_SELF ? "total" : "self";
    struct table *table = table_new();
    add_column(table, chosen, "share", KEEP);
    table_column(table, (struct column){.group = chosen, .kind = COLUMN_LABEL, .dispensable = BAR});
    add_column(table, chosen, first, KEEP);
    if (lead == SORT_TOTAL)
        add_column(table, chosen, second, SECOND_FIGURE);
    add_column(table, chosen, "error", lead == SORT_SELF ? ERROR : OTHER_SECOND_FIGURE);
    if (lead == SORT_SELF)
        add_column(table, chosen, second, SECOND_FIGURE);
    add_column(table, chosen, "per call", report->sort == SORT_PER_CALL ? KEEP : PER_CALL);
    for (unsigned event = 0; event < profile->event_count; event++) {
        if (event == report->event)
            continue;
        add_column(table, profile->events[event].name, first, OTHER_EVENT);
        add_column(table, profile->events[event].name, second, OTHER_SECOND_FIGURE);
    }
    for (unsigned i = 0; i < report->ratios.count; i++)
        add_column(table, NULL, report->ratios.each[i].name, i == 0 ? RATIO : OTHER_EVENT);
    add_column(table, NULL, "calls", report->sort == SORT_CALLS ? KEEP : CALLS);
    table_column(table, (struct column){.title = "function", .kind = COLUMN_TEXT});
    bool shows_modules = has_several_modules(profile);
    if (shows_modules)
        table_column(table, (struct column){.title = "module", .kind = COLUMN_TEXT, .dispensable = MODULE});
    return (struct cost_table){report, totals, lead, shows_modules, table};
}

static void add_cost(struct cost_table *table, event_set counted, const uint64_t *costs, unsigned event)
{
    const struct profile_event *about = &table->report->profile->events[event];
    if (!costs)
        table_text(table->table, "");
    else
        table_text(table->table,
                   event_set_has(counted, event) ? event_format(about, (double)costs[event]).text : "-");
    if (costs && costs[event] == 0)
        table_style_cell(table->table, STYLE_DIM);
}

static void add_share(struct cost_table *table, event_set counted, const uint64_t *costs)
{
    unsigned event = table->report->event;
    uint64_t whole = totals_of_program(table->totals, event);
    double share = whole && event_set_has(counted, event) ? (double)costs[event] / (double)whole : NAN;
    table_text(table->table, costs == table->totals->shim ? "" : format_percent(share).text);
    table_text(table->table, costs == table->totals->shim ? "" : terminal_bar(share, BAR_WIDTH).text);
    table_style_cell(table->table, STYLE_CYAN);
}

static void add_error(struct cost_table *table, const struct costs *costs)
{
    unsigned event = table->report->event;
    if (!costs->error || !event_set_has(costs->counted, event) || costs->error[event] == 0) {
        table_text(table->table, "");
        return;
    }
    double error = (double)costs->error[event] / fmax((double)costs->self[event], 1);
    const char *sign = terminal_has_unicode() ? "±" : "+-";
    if (error >= 0.995)
        table_text(table->table, ">99%");
    else
        table_cell(table->table, "%s%.*f%%", sign, error < 0.0095 ? 1 : 0, 100 * fmax(error, 0.001));
    table_style_cell(table->table, error > DOUBTFUL_ERROR ? STYLE_YELLOW : STYLE_DIM);
}

/* Arrays of `costs` that are NULL leave their cells blank. */
static void add_figures(struct cost_table *table, const struct costs *costs, bool counts_calls)
{
    const struct report *report = table->report;
    const uint64_t *first = table->lead == SORT_SELF ? costs->self : costs->total;
    const uint64_t *second = table->lead == SORT_SELF ? costs->total : costs->self;
    table_row(table->table);
    add_share(table, costs->counted, first);
    add_cost(table, costs->counted, first, report->event);
    if (table->lead == SORT_TOTAL)
        add_cost(table, costs->counted, second, report->event);
    add_error(table, costs);
    if (table->lead == SORT_SELF)
        add_cost(table, costs->counted, second, report->event);
    bool has_mean = counts_calls && costs->calls && event_set_has(costs->counted, report->event);
    table_text(table->table, has_mean
                                 ? event_format(&report->profile->events[report->event],
                                                (double)costs->total[report->event] / (double)costs->calls)
                                       .text
                                 : "");
    for (unsigned event = 0; event < report->profile->event_count; event++) {
        if (event == report->event)
            continue;
        add_cost(table, costs->counted, first, event);
        add_cost(table, costs->counted, second, event);
    }
    for (const struct ratio *ratio = report->ratios.each; ratio < report->ratios.each + report->ratios.count;
         ratio++) {
        double value = ratio_value(ratio, costs->counted, first, costs->error);
        table_text(table->table, ratio_format(ratio, value).text);
    }
}

void cost_table_add(struct cost_table *table, uint32_t index, const struct costs *costs, const char *label)
{
    const struct function *function = &table->report->profile->functions[index];
    add_figures(table, costs, function_counts_calls(function));
    table_text(table->table, function_counts_calls(function) ? format_exact(costs->calls).text : "-");
    table_text(table->table, label);
}

void cost_table_add_module(struct cost_table *table, uint32_t function)
{
    if (!table->shows_modules || function == NO_INDEX)
        return;
    table_text(table->table, table->report->profile->functions[function].module);
    table_style_cell(table->table, STYLE_DIM);
}

void cost_table_add_rest(struct cost_table *table, event_set counted, const uint64_t *costs,
                         const char *label)
{
    struct costs rest = {.counted = counted};
    *(table->lead == SORT_SELF ? &rest.self : &rest.total) = (uint64_t *)costs;
    add_figures(table, &rest, false);
    table_text(table->table, "");
    table_text(table->table, label);
    table_style_row(table->table, STYLE_DIM);
}

bool cost_table_finish(struct cost_table *table, FILE *out)
{
    return table_finish(table->table, out) > 0;
}

void cost_table_explain_width(FILE *out)
{
    terminal_say(out, STYLE_DIM, "Some events do not fit: choose one with --event, or pipe to less -S.");
}

void cost_csv_titles(struct csv *csv, const struct report *report)
{
    csv_titles(csv, "function,module,file,line,calls");
    for (unsigned event = 0; event < report->profile->event_count; event++) {
        csv_title(csv, report->profile->events[event].name, "self");
        csv_title(csv, report->profile->events[event].name, "error");
        csv_title(csv, report->profile->events[event].name, "total");
        csv_title(csv, report->profile->events[event].name, "per_call");
    }
    for (unsigned i = 0; i < report->ratios.count; i++)
        csv_text(csv, report->ratios.each[i].name);
    csv_end_row(csv);
}

static void write_csv_row(struct csv *csv, const struct report *report, const struct function *function,
                          const struct costs *costs)
{
    csv_text(csv, function->name);
    csv_text(csv, function->module);
    csv_text(csv, function->file);
    csv_uint_if(csv, function->line, function->line);
    csv_uint_if(csv, function_counts_calls(function), costs->calls);
    for (unsigned event = 0; event < report->profile->event_count; event++) {
        bool counted = event_set_has(costs->counted, event);
        csv_uint_if(csv, counted, costs->self[event]);
        csv_uint_if(csv, counted && costs->error, costs->error ? costs->error[event] : 0);
        csv_uint_if(csv, counted, costs->total[event]);
        csv_double(csv, counted && costs->calls ? (double)costs->total[event] / (double)costs->calls : NAN);
    }
    for (unsigned i = 0; i < report->ratios.count; i++)
        csv_double(csv, ratio_value(&report->ratios.each[i], costs->counted, costs->self, costs->error));
    csv_end_row(csv);
}

void cost_csv_row(struct csv *csv, const struct report *report, uint32_t function, const struct costs *costs)
{
    write_csv_row(csv, report, &report->profile->functions[function], costs);
}

void cost_csv_rest(struct csv *csv, const struct report *report, event_set counted, uint64_t *costs,
                   const char *name)
{
    write_csv_row(csv, report, &(struct function){.name = name, .module = "", .file = ""},
                  &(struct costs){.counted = counted, .self = costs, .total = costs});
}
