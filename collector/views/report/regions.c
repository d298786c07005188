/* The regions of pmcb.h, and the span between PMCB_ON and PMCB_OFF. */
#include "base/arrays.h"
#include "base/memory.h"
#include "views/report/report.h"
#include <math.h>

static double weight(const struct report *report, const struct region *region)
{
    double total = (double)region->total[report->event];
    if (report->sort == SORT_NAME)
        return 0;
    if (report->sort == SORT_CALLS)
        return (double)region->count;
    return report->sort == SORT_PER_CALL ? total / fmax((double)region->count, 1) : total;
}

static int by_weight(const void *left, const void *right, void *report)
{
    const struct region *a = *(const struct region *const *)left, *b = *(const struct region *const *)right;
    double difference = weight(report, b) - weight(report, a);
    return difference != 0 ? (difference > 0) - (difference < 0) : (a > b) - (a < b);
}

static double mean(const struct region *region, unsigned event)
{
    bool known = region->count && event_set_has(region->counted, event);
    return known ? (double)region->total[event] / (double)region->count : NAN;
}

static struct table *new_table(const struct report *report, FILE *out)
{
    struct table *table = report_table(report, out);
    for (unsigned event = 0; event < report->profile->event_count; event++) {
        unsigned dispensable = event == report->event ? 0 : 2;
        const char *name = report->profile->events[event].name;
        add_event_column(table, name, "total", (struct column){.title = "total", .dispensable = dispensable});
        add_event_column(table, name, "each",
                         (struct column){.title = "each", .dispensable = dispensable + 1});
    }
    for (unsigned i = 0; i < report->ratios.count; i++)
        table_column(table, (struct column){.title = report->ratios.each[i].name, .dispensable = 2});
    table_column(table, (struct column){.title = "count", .key = "count", .place = -1});
    table_column(table,
                 (struct column){.title = "region", .kind = COLUMN_TEXT, .key = "region", .place = -2});
    return table;
}

static void add_row(const struct report *report, const struct region *region, struct table *table)
{
    table_row(table);
    for (unsigned event = 0; event < report->profile->event_count; event++) {
        const struct profile_event *about = &report->profile->events[event];
        double each = mean(region, event);
        table_whole(table, event_set_has(region->counted, event), region->total[event],
                    event_format(about, (double)region->total[event]));
        table_real(table, each, isnan(each) ? (struct figure){"-"} : event_format(about, each));
    }
    for (const struct ratio *ratio = report->ratios.each;
         ratio < END_OF(report->ratios.each, report->ratios.count); ratio++)
        table_text(table, ratio_format(ratio, ratio_value(ratio, region->counted, region->total, NULL)).text);
    table_whole(table, true, region->count, format_exact(region->count));
    table_text(table, region->name);
}

bool regions_print(const struct report *report, FILE *out)
{
    const struct profile *profile = report->profile;
    const struct markers *markers = report->markers;
    const struct region **regions =
        xcalloc(profile->region_count + markers->region_count, sizeof(struct region *));
    size_t count = 0, limit = report_limit(report, SIZE_MAX);
    for (size_t i = 0; i < profile->region_count; i++)
        if (globs_match(report->filter, profile->regions[i].name))
            regions[count++] = &profile->regions[i];
    for (size_t i = 0; i < markers->region_count; i++)
        if (globs_match(report->filter, markers->regions[i].name))
            regions[count++] = &markers->regions[i];
    qsort_r(regions, count, sizeof(struct region *), by_weight, (void *)report);
    struct table *table = new_table(report, out);
    for (size_t i = 0; i < count && i < limit; i++)
        add_row(report, regions[i], table);
    table_finish_if_rows(table, out);
    if (count)
        report_remark(report, out,
                      "Regions are measured exactly. --distribution shows how their spans vary.");
    fflush(out);
    if (profile->region_count + markers->region_count == 0)
        notice("there are no regions; mark some with pmcb.h, or record with --on and --off");
    else if (count == 0)
        notice("no region matches '%s'; leave out --filter to list them", report->filter);
    free(regions);
    return true;
}
