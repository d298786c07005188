/* What single calls and regions cost: quantiles, a histogram and the worst cases. */
#include "base/arrays.h"
#include "base/memory.h"
#include "views/report/worst.h"

enum { USUAL_SUBJECTS = 5, BAR_WIDTH = 30, MOST_LOOKED_INSIDE = 20 };

/* A function or a region. */
struct subject {
    const char *kind, *name;
    const struct distributions *all;
    distribution_finder *find;
    uint32_t index;
};

static bool find(const struct subject *subject, unsigned event, struct distribution *out)
{
    return subject->find(subject->all, subject->index, event, out) && out->count > 0;
}

static uint64_t bin_least(unsigned bin)
{
    return bin ? UINT64_C(1) << (bin - 1) : 0;
}

static uint64_t bin_most(unsigned bin)
{
    return bin ? 2 * (bin_least(bin) - 1) + 1 : 0;
}

static struct table *new_quantile_table(const struct report *report, FILE *out)
{
    struct table *table = report_table(report, out);
    table_column(table, (struct column){.key = "kind"});
    table_column(table, (struct column){.key = "name"});
    table_column(table, (struct column){.title = "  each one", .kind = COLUMN_TEXT, .key = "event"});
    table_column(table, (struct column){.key = "count"});
    table_column(table, (struct column){.title = "min", .key = "min", .place = 1});
    table_column(table, (struct column){.title = "median", .key = "median", .place = 1});
    table_column(table, (struct column){.title = "mean", .dispensable = 1});
    table_column(table, (struct column){.title = "p99", .key = "p99", .place = 1});
    table_column(table, (struct column){.title = "p99.9", .key = "p999", .place = 2});
    table_column(table, (struct column){.title = "max", .key = "max", .place = 1});
    table_column(table, (struct column){.title = "sum", .dispensable = 1, .key = "sum"});
    return table;
}

static void add_quantiles(const struct report *report, const struct subject *subject, struct table *table)
{
    for (unsigned event = 0; event < report->profile->event_count; event++) {
        const struct profile_event *about = &report->profile->events[event];
        struct distribution each;
        if (!find(subject, event, &each))
            continue;
        table_row(table);
        table_text(table, subject->kind);
        table_text(table, subject->name);
        table_cell(table, "%s%s", report->csv ? "" : "  ", about->name);
        const uint64_t figures[] = {each.count, each.min,  each.median, each.sum,
                                    each.p99,   each.p999, each.max,    each.sum};
        for (size_t i = 0; i < COUNT_OF(figures); i++)
            table_whole(table, true, figures[i],
                        event_format(about, (double)figures[i] / (i == 3 ? (double)each.count : 1)));
    }
}

static void print_histogram(const struct profile_event *event, const struct distribution *each, FILE *out)
{
    unsigned first = HISTOGRAM_BINS, last = 0, width = terminal_width(out) / 3;
    uint64_t tallest = 0;
    for (unsigned bin = 0; bin < HISTOGRAM_BINS; bin++) {
        first = each->histogram[bin] && bin < first ? bin : first;
        last = each->histogram[bin] ? bin : last;
        tallest = each->histogram[bin] > tallest ? each->histogram[bin] : tallest;
    }
    struct table *table = table_new();
    table_column(table, (struct column){.title = "     from", .group = event->name});
    table_column(table, (struct column){.title = "to", .group = event->name});
    table_column(table, (struct column){.title = "count"});
    table_column(table, (struct column){.kind = COLUMN_LABEL, .dispensable = 1});
    for (unsigned bin = first; bin <= last; bin++) {
        uint64_t count = each->histogram[bin];
        if (count == 0 && each->histogram[bin - 1] == 0)
            continue;
        unsigned end = bin;
        while (count == 0 && each->histogram[end + 1] == 0)
            end++;
        table_row(table);
        table_text(table, event_format(event, (double)bin_least(bin)).text);
        table_text(table, event_format(event, (double)bin_most(end)).text);
        table_text(table, format_exact(count).text);
        struct bar bar = terminal_bar((double)count / (double)tallest, width < BAR_WIDTH ? width : BAR_WIDTH);
        table_text(table, count && !*bar.text ? "." : bar.text);
        table_style_cell(table, STYLE_CYAN);
        table_style_row(table, count ? STYLE_PLAIN : STYLE_DIM);
    }
    table_finish(table, out);
}

static struct worst_calls look_inside(const struct profile *profile, const struct subject *subjects,
                                      size_t count, unsigned event)
{
    struct worst_calls calls = {0};
    struct distribution each;
    for (size_t i = 0; i < count && i < MOST_LOOKED_INSIDE; i++)
        if (find(&subjects[i], event, &each))
            worst_calls_add(&calls, &each, event);
    insides_find(profile, calls.all, calls.count);
    return calls;
}

static void print_subject(const struct report *report, const struct subject *subject,
                          const struct worst_calls *calls, FILE *out)
{
    struct distribution each = {0};
    find(subject, EVENT_WALL, &each);
    bool is_region = subject->find == distribution_of_region;
    terminal_title(out, STYLE_CYAN, "%s%s: %s %s%s", is_region ? "region " : "", subject->name,
                   format_exact(each.count).text, is_region ? "span" : "call", plural(each.count));
    struct table *table = new_quantile_table(report, out);
    add_quantiles(report, subject, table);
    table_finish(table, out);
    if (!find(subject, report->event, &each))
        return;
    if (each.count > 1) {
        fputc('\n', out);
        print_histogram(&report->profile->events[report->event], &each, out);
    }
    fputc('\n', out);
    worst_calls_print(report, calls, &each, out);
}

void distribution_print(const struct report *report, const struct distributions *all, uint32_t function,
                        FILE *out)
{
    struct subject subject = {"function", report->labels[function], all, distribution_of_function, function};
    struct distribution unused;
    struct worst_calls calls = look_inside(report->profile, &subject, 1, report->event);
    if (find(&subject, EVENT_WALL, &unused))
        print_subject(report, &subject, &calls, out);
    free(calls.all);
}

/* Regions and the functions of PMCB_EXACT were asked for, so they come first. */
static struct subject *choose_subjects(const struct report *report, const struct distributions *all,
                                       size_t *count)
{
    const struct profile *profile = report->profile;
    size_t function_count;
    struct ranked *rows = report_rank_functions(report, SORT_SELF, &function_count);
    struct subject *subjects = xcalloc(profile->region_count + function_count + 1, sizeof *subjects);
    struct distribution unused;
    *count = 0;
    for (uint32_t i = 0; i < profile->region_count && !report->module; i++) {
        subjects[*count] =
            (struct subject){"region", profile->regions[i].name, all, distribution_of_region, i};
        *count += globs_match(report->filter, profile->regions[i].name) &&
                  find(&subjects[*count], EVENT_WALL, &unused);
    }
    for (int exact = 1; exact >= 0; exact--) {
        for (const struct ranked *row = rows; row < END_OF(rows, function_count); row++) {
            const struct function *function = &profile->functions[row->function];
            subjects[*count] =
                (struct subject){"function", report->csv ? function->name : report->labels[row->function],
                                 all, distribution_of_function, row->function};
            *count +=
                !!(function->flags & FUNCTION_EXACT) == exact && find(&subjects[*count], EVENT_WALL, &unused);
        }
    }
    free(rows);
    return subjects;
}

bool distributions_print(const struct report *report, FILE *out)
{
    size_t count, limit = report_limit(report, USUAL_SUBJECTS);
    struct distributions *all = report_distributions(report);
    struct subject *subjects = choose_subjects(report, all, &count);
    struct worst_calls calls = look_inside(report->profile, subjects,
                                           report->csv     ? 0
                                           : count < limit ? count
                                                           : limit,
                                           report->event);
    struct table *csv = new_quantile_table(report, out);
    for (size_t i = 0; i < count && i < limit; i++) {
        fputs(i && !report->csv ? "\n" : "", out);
        report->csv ? add_quantiles(report, &subjects[i], csv)
                    : print_subject(report, &subjects[i], &calls, out);
    }
    table_finish_if_rows(csv, out);
    if (count > limit)
        report_remark(report, out, "There are %zu more: choose with --filter, or use --limit 0.",
                      count - limit);
    fflush(out);
    if (count == 0)
        notice("no single calls%s%s were measured; record with --exact FUNCTION or --every 1",
               report->filter ? " of " : "", report->filter ?: "");
    free(calls.all);
    free(subjects);
    distributions_free(all);
    return true;
}

static void write_histogram_json(const struct distribution *each, struct json *json)
{
    json_begin_array(json, "histogram");
    for (unsigned bin = 0; bin < HISTOGRAM_BINS; bin++) {
        if (!each->histogram[bin])
            continue;
        json_begin_object(json, NULL);
        json_uint(json, "from", bin_least(bin));
        json_uint(json, "to", bin_most(bin));
        json_uint(json, "count", each->histogram[bin]);
        json_end_object(json);
    }
    json_end_array(json);
}

struct worst_calls distributions_look_inside(const struct report *report, const struct distributions *all)
{
    size_t count = 0;
    struct subject *subjects = all ? choose_subjects(report, all, &count) : NULL;
    while (count && !report->wants_distributions && subjects[count - 1].find == distribution_of_function &&
           !(report->profile->functions[subjects[count - 1].index].flags & FUNCTION_EXACT))
        count--;
    struct worst_calls calls = look_inside(report->profile, subjects, count, report->event);
    free(subjects);
    return calls;
}

void distribution_write_json(const struct profile *profile, const struct distributions *all,
                             distribution_finder *finder, uint32_t index, const struct worst_calls *calls,
                             struct json *json)
{
    struct subject subject = {.all = all, .find = finder, .index = index};
    struct distribution each;
    if (!all || !find(&subject, EVENT_WALL, &each))
        return;
    json_begin_object(json, "distribution");
    for (unsigned event = 0; event < profile->event_count; event++) {
        if (!find(&subject, event, &each))
            continue;
        json_begin_object(json, profile->events[event].name);
        json_uint(json, "count", each.count);
        json_uint(json, "sum", each.sum);
        json_uint(json, "min", each.min);
        json_uint(json, "median", each.median);
        json_uint(json, "p99", each.p99);
        json_uint(json, "p999", each.p999);
        json_uint(json, "max", each.max);
        write_histogram_json(&each, json);
        worst_calls_write_json(profile, calls, &each, event, json);
        json_end_object(json);
    }
    json_end_object(json);
}
