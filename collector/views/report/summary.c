#include "views/report/summary.h"
#include "base/arrays.h"
#include "base/memory.h"
#include "base/table.h"
#include "views/report/report.h"

enum { SUMMARY_ROWS = 5 };

static void print_costliest(const struct report *report, FILE *out)
{
    const struct profile *profile = report->profile;
    unsigned first = report->event, second = first == EVENT_WALL ? EVENT_CPU : EVENT_WALL;
    size_t count;
    struct ranked *rows = report_rank_functions(report, SORT_SELF, &count);
    struct table *table = table_new();
    table_column(table, (struct column){.title = "share"});
    table_column(table, (struct column){.title = first == EVENT_WALL ? "self wall" : "self cpu"});
    table_column(table,
                 (struct column){.title = first == EVENT_WALL ? "self cpu" : "self wall", .dispensable = 2});
    table_column(table, (struct column){.title = "calls", .dispensable = 1});
    if (profile->has_counted_functions)
        table_column(table, (struct column){.title = "tier", .kind = COLUMN_LABEL, .dispensable = 3});
    table_column(table, (struct column){.title = "function", .kind = COLUMN_TEXT});
    for (const struct ranked *row = rows; row < END_OF(rows, count) && row < rows + SUMMARY_ROWS; row++) {
        double cost = (double)row->costs->self[first];
        table_row(table);
        table_text(table, format_percent(cost / (double)totals_of_program(&profile->totals, first)).text);
        table_text(table, format_ns(cost).text);
        table_text(table, format_ns((double)row->costs->self[second]).text);
        table_whole(table, function_counts_calls(&profile->functions[row->function]), row->costs->calls,
                    format_exact(row->costs->calls));
        if (profile->has_counted_functions)
            table_text(table, function_tier(&profile->functions[row->function]));
        table_text(table, report->labels[row->function]);
    }
    table_finish(table, out);
    free(rows);
}

bool summary_print(const char *path, FILE *out)
{
    struct report report = {.profile = profile_read(path, NULL)};
    if (!report.profile)
        return false;
    idle_lead_with_cpu(&report);
    report_prepare(&report);
    report_load_kernel(&report); /* for its notices */
    if (report.profile->function_count > 0) {
        fputc('\n', out);
        heading_print(&report, out);
        print_costliest(&report, out);
        idle_print_waits(&report, out);
        fputc('\n', out);
    }
    fflush(out);
    for (size_t i = 0; i < report.profile->notice_count; i++)
        notice("%s", report.profile->notices[i].text);
    report_release(&report);
    profile_free(report.profile);
    return true;
}

void summary_print_kernel(const char *path)
{
    struct profile *profile = profile_read(path, NULL);
    if (!profile)
        return;
    size_t first = profile->notice_count;
    struct kernel_trace *kernel = kernel_trace_load(profile);
    if (kernel->source_count)
        notice("from ftrace: markers %s, switches %s, wake-ups %s, other events %s; see `pmcb report` with "
               "--markers, --waits or --kernel",
               format_exact(kernel->markers).text, format_exact(kernel->switches).text,
               format_exact(kernel->wakeups).text,
               format_exact(kernel->tracepoints + kernel->functions).text);
    for (size_t i = first; i < profile->notice_count; i++)
        notice("%s", profile->notices[i].text);
    kernel_trace_free(kernel);
    profile_free(profile);
}
