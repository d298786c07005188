/* A row for each function: of the whole profile, or of each thread, process or host. */
#include "base/memory.h"
#include "views/report/cost_table.h"

enum { USUAL_ROWS = 25, USUAL_ROWS_IN_GROUP = 8 };

static struct cost_table begin_table(const struct report *report, const struct totals *totals)
{
    return cost_table_begin(report, totals, report->sort == SORT_TOTAL ? SORT_TOTAL : SORT_SELF);
}

static void add_rows(struct cost_table *table, const struct ranked *rows, size_t count, size_t limit)
{
    const struct report *report = table->report;
    uint64_t rest[PROFILE_MAX_EVENTS] = {0};
    event_set counted = 0;
    for (size_t i = 0; i < count && i < limit; i++) {
        cost_table_add(table, rows[i].function, rows[i].costs, report->labels[rows[i].function]);
        cost_table_add_module(table, rows[i].function);
    }
    /* Totals overlap, so they have no sum. */
    if (count <= limit || table->lead == SORT_TOTAL)
        return;
    for (size_t i = limit; i < count; i++) {
        counted |= rows[i].costs->counted;
        for (unsigned event = 0; event < report->profile->event_count; event++)
            rest[event] += rows[i].costs->self[event];
    }
    char *label = xasprintf("(%zu more)", count - limit);
    cost_table_add_rest(table, counted, rest, label);
    free(label);
}

static void write_csv(const struct report *report, const struct ranked *rows, size_t count, FILE *out)
{
    const struct totals *totals = &report->profile->totals;
    struct csv csv = {.out = out};
    cost_csv_titles(&csv, report);
    for (size_t i = 0; i < count && i < report_limit(report, USUAL_ROWS); i++)
        cost_csv_row(&csv, report, rows[i].function, rows[i].costs);
    cost_csv_rest(&csv, report, totals->counted, totals->shim, SHIM_NAME);
    cost_csv_rest(&csv, report, totals->counted, totals->unplaced, UNPLACED_NAME);
}

bool flat_print(const struct report *report, FILE *out)
{
    size_t count, limit = report_limit(report, USUAL_ROWS);
    struct ranked *rows = report_rank_functions(report, SORT_SELF, &count);
    if (report->csv) {
        write_csv(report, rows, count, out);
    } else if (count > 0) {
        struct cost_table table = begin_table(report, &report->profile->totals);
        add_rows(&table, rows, count, limit);
        if (cost_table_finish(&table, out))
            cost_table_explain_width(out);
        if (count > limit && report->limit == LIMIT_USUAL)
            terminal_say(out, STYLE_DIM, "--limit 0 lists all %zu functions.", count);
    }
    free(rows);
    return true;
}

struct group_printer {
    const struct report *report;
    FILE *out;
    size_t printed;
    bool too_narrow;
};

static char *group_title(const struct report *report, const struct group *group)
{
    const struct process *process = group->process;
    const char *on = report->profile->host_count > 1 ? " on " : "", *host = *on ? process->host : "";
    if (report->group == GROUP_THREAD)
        return xasprintf("thread %u (%s) of process %u%s%s", group->thread->tid, group->thread->name,
                         process->pid, on, host);
    if (report->group == GROUP_PROCESS)
        return xasprintf("process %u%s%s, %zu thread%s: %s", process->pid, on, host, group->thread_count,
                         plural(group->thread_count), process->command);
    return xasprintf("host %s, %zu thread%s", process->host, group->thread_count,
                     plural(group->thread_count));
}

static void print_group(struct group_printer *printer, const struct group *group, const struct ranked *rows,
                        size_t count)
{
    const struct report *report = printer->report;
    const struct totals *totals = &group->totals;
    FILE *out = printer->out;
    char *title = group_title(report, group);
    fputs(printer->printed++ ? "\n" : "", out);
    terminal_title(out, STYLE_CYAN, "%s", title);
    terminal_say(out, STYLE_DIM, "%s wall: %s on a CPU, %s blocked, %s preempted",
                 format_ns((double)totals->all[EVENT_WALL]).text,
                 format_ns((double)totals->all[EVENT_CPU]).text, format_ns((double)totals->blocked).text,
                 format_ns((double)totals->preempted).text);
    struct cost_table table = begin_table(report, totals);
    add_rows(&table, rows, count, report_limit(report, USUAL_ROWS_IN_GROUP));
    cost_table_add_rest(&table, totals->counted, totals->unplaced, UNPLACED_NAME);
    cost_table_add_rest(&table, totals->counted, totals->shim, SHIM_NAME);
    printer->too_narrow |= cost_table_finish(&table, out);
    free(title);
}

static void write_group_identity(struct csv *csv, enum group_kind kind, const struct group *group)
{
    csv_text(csv, group->process->host);
    if (kind != GROUP_HOST) {
        csv_uint(csv, group->process->pid);
        csv_text(csv, group->process->command);
    }
    if (kind == GROUP_THREAD) {
        csv_uint(csv, group->thread->tid);
        csv_text(csv, group->thread->name);
    }
}

static void write_group_csv(const struct group_printer *printer, const struct group *group,
                            const struct ranked *rows, size_t count)
{
    const struct report *report = printer->report;
    struct csv csv = {.out = printer->out};
    for (size_t i = 0; i < count && i < report_limit(report, USUAL_ROWS_IN_GROUP); i++) {
        write_group_identity(&csv, report->group, group);
        cost_csv_row(&csv, report, rows[i].function, rows[i].costs);
    }
    write_group_identity(&csv, report->group, group);
    cost_csv_rest(&csv, report, group->totals.counted, group->totals.shim, SHIM_NAME);
    write_group_identity(&csv, report->group, group);
    cost_csv_rest(&csv, report, group->totals.counted, group->totals.unplaced, UNPLACED_NAME);
}

static bool visit_group(void *context, const struct group *group)
{
    struct group_printer *printer = context;
    const struct report *report = printer->report;
    size_t count;
    struct ranked *rows = report_rank_group(report, group, &count);
    if (count > 0 || !(report->filter || report->module)) {
        if (report->csv)
            write_group_csv(printer, group, rows, count);
        else
            print_group(printer, group, rows, count);
    }
    free(rows);
    return !ferror(printer->out);
}

bool groups_print(const struct report *report, FILE *out)
{
    static const char *const identities[] = {[GROUP_THREAD] = "host,pid,command,tid,thread",
                                             [GROUP_PROCESS] = "host,pid,command",
                                             [GROUP_HOST] = "host"};
    if (report->csv) {
        struct csv csv = {.out = out};
        csv_titles(&csv, identities[report->group]);
        cost_csv_titles(&csv, report);
    }
    struct group_printer printer = {.report = report, .out = out};
    profile_each_group(report->profile, report->group, visit_group, &printer);
    if (printer.too_narrow)
        cost_table_explain_width(out);
    return true;
}
