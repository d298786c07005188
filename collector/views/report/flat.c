/* A row for each function: of the whole profile, or of each thread, process or host. */
#include "base/memory.h"
#include "views/report/cost_table.h"

enum { USUAL_ROWS = 25, USUAL_ROWS_IN_GROUP = 8 };

static struct cost_table begin_table(const struct report *report, const struct totals *totals, FILE *out)
{
    static const char *const identities[] = {[GROUP_THREAD] = "host,pid,command,tid,thread",
                                             [GROUP_PROCESS] = "host,pid,command",
                                             [GROUP_HOST] = "host"};
    return cost_table_begin(report, totals, report->sort == SORT_TOTAL ? SORT_TOTAL : SORT_SELF,
                            report->is_grouped ? identities[report->group] : "", out);
}

/* The table drops the cells that its kind of group has no column for. */
static void add_identity(struct table *table, const struct group *group)
{
    if (!group)
        return;
    table_text(table, group->process->host);
    table_cell(table, "%u", group->process->pid);
    table_text(table, group->process->command);
    table_cell(table, "%u", group->thread->tid);
    table_text(table, group->thread->name);
}

/* `group` is NULL for the whole profile, whose heading shows what is in no function. */
static void add_rows(struct cost_table *table, const struct ranked *rows, size_t count, size_t limit,
                     const struct group *group)
{
    const struct report *report = table->report;
    for (size_t i = 0; i < count && i < limit; i++) {
        cost_table_add(table, rows[i].function, rows[i].costs, report->labels[rows[i].function],
                       rows[i].function);
        add_identity(table->table, group);
    }
    if (count > limit && table->lead == SORT_SELF && !report->csv) /* totals overlap, so they have no sum */
        cost_table_add_remaining(table, rows + limit, count - limit, "(", " more)");
    for (int i = 0; i < 2 && (group || report->csv); i++) {
        bool is_shim = i != report->csv;
        cost_table_add_rest(table, table->totals->counted,
                            is_shim ? table->totals->shim : table->totals->unplaced,
                            is_shim ? SHIM_NAME : UNPLACED_NAME);
        add_identity(table->table, group);
    }
}

bool flat_print(const struct report *report, FILE *out)
{
    size_t count, limit = report_limit(report, USUAL_ROWS);
    struct ranked *rows = report_rank_functions(report, SORT_SELF, &count);
    struct cost_table table = begin_table(report, &report->profile->totals, out);
    add_rows(&table, rows, count, limit, NULL);
    if (cost_table_finish(&table, out))
        cost_table_explain_width(out);
    if (count > limit && report->limit == LIMIT_USUAL)
        report_remark(report, out, "--limit 0 lists all %zu functions.", count);
    idle_print_waits(report, out);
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

static void print_heading(struct group_printer *printer, const struct group *group)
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
    free(title);
}

static bool visit_group(void *context, const struct group *group)
{
    struct group_printer *printer = context;
    const struct report *report = printer->report;
    size_t count;
    struct ranked *rows = report_rank_group(report, group, &count);
    if (count > 0 || !(report->filter || report->module || report->profile->selection)) {
        if (!report->csv)
            print_heading(printer, group);
        struct cost_table table = begin_table(report, &group->totals, printer->out);
        table_omit_titles(table.table);
        add_rows(&table, rows, count, report_limit(report, USUAL_ROWS_IN_GROUP), group);
        printer->too_narrow |= cost_table_finish(&table, printer->out);
    }
    free(rows);
    return !ferror(printer->out);
}

bool groups_print(const struct report *report, FILE *out)
{
    table_finish_if_rows(begin_table(report, NULL, out).table, out); /* CSV has its titles once */
    struct group_printer printer = {.report = report, .out = out};
    profile_each_group(report->profile, report->group, visit_group, &printer);
    if (printer.too_narrow)
        cost_table_explain_width(out);
    return true;
}
