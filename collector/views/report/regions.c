/* The regions of pmcb.h, and the span between PMCB_ON and PMCB_OFF. */
#include "base/csv.h"
#include "base/memory.h"
#include "base/table.h"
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

static void print_table(const struct report *report, const struct region **regions, size_t count, FILE *out)
{
    const struct profile *profile = report->profile;
    struct table *table = table_new();
    for (unsigned event = 0; event < profile->event_count; event++) {
        unsigned dispensable = event == report->event ? 0 : 2;
        const char *name = profile->events[event].name;
        table_column(table, (struct column){.title = "total", .group = name, .dispensable = dispensable});
        table_column(table, (struct column){.title = "each", .group = name, .dispensable = dispensable + 1});
    }
    for (unsigned i = 0; i < report->ratios.count; i++)
        table_column(table, (struct column){.title = report->ratios.each[i].name, .dispensable = 2});
    table_column(table, (struct column){.title = "count"});
    table_column(table, (struct column){.title = "region", .kind = COLUMN_TEXT});
    for (const struct region **region = regions; region < regions + count; region++) {
        table_row(table);
        for (unsigned event = 0; event < profile->event_count; event++) {
            bool counted = event_set_has((*region)->counted, event);
            double each = mean(*region, event);
            table_text(table,
                       counted ? event_format(&profile->events[event], (double)(*region)->total[event]).text
                               : "-");
            table_text(table, isnan(each) ? "-" : event_format(&profile->events[event], each).text);
        }
        for (const struct ratio *ratio = report->ratios.each;
             ratio < report->ratios.each + report->ratios.count; ratio++)
            table_text(
                table,
                ratio_format(ratio, ratio_value(ratio, (*region)->counted, (*region)->total, NULL)).text);
        table_text(table, format_exact((*region)->count).text);
        table_text(table, (*region)->name);
    }
    table_finish(table, out);
    terminal_say(out, STYLE_DIM, "Regions are measured exactly. --distribution shows how their spans vary.");
}

static void write_csv(const struct report *report, const struct region **regions, size_t count, FILE *out)
{
    const struct profile *profile = report->profile;
    struct csv csv = {.out = out};
    csv_titles(&csv, "region,count");
    for (unsigned event = 0; event < profile->event_count; event++) {
        csv_title(&csv, profile->events[event].name, "total");
        csv_title(&csv, profile->events[event].name, "each");
    }
    csv_end_row(&csv);
    for (const struct region **region = regions; region < regions + count; region++) {
        csv_text(&csv, (*region)->name);
        csv_uint(&csv, (*region)->count);
        for (unsigned event = 0; event < profile->event_count; event++) {
            csv_uint_if(&csv, event_set_has((*region)->counted, event), (*region)->total[event]);
            csv_double(&csv, mean(*region, event));
        }
        csv_end_row(&csv);
    }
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
    if (report->csv)
        write_csv(report, regions, count < limit ? count : limit, out);
    else if (count > 0)
        print_table(report, regions, count < limit ? count : limit, out);
    fflush(out);
    if (profile->region_count + markers->region_count == 0)
        notice("there are no regions; mark some with pmcb.h, or record with --on and --off");
    else if (count == 0)
        notice("no region matches '%s'; leave out --filter to list them", report->filter);
    free(regions);
    return true;
}
