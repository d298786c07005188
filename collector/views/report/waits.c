/* `pmcb report --waits` */
#include "analysis/kernel/waits.h"
#include "base/memory.h"
#include "views/report/timeline.h"
#include "views/report/wait_objects.h"

enum { USUAL_ROWS = 30 };

/* Leaves only the rows that were asked for. */
static struct waits *load_wanted(const struct report *report)
{
    struct waits *waits = waits_load(report->profile, report->kernel);
    double least = report->least_share * (double)totals_of_program(&report->profile->totals, EVENT_WALL);
    size_t kept = 0;
    for (size_t i = 0; i < waits->count; i++)
        if ((double)waits->sums[i].time >= least && report_wants_path(report, waits->sums[i].path))
            waits->sums[kept++] = waits->sums[i];
        else
            wait_objects_free(&waits->sums[i].objects);
    waits->count = kept;
    return waits;
}

static char *describe_place(const struct report *report, const struct wait_sum *sum)
{
    if (sum->task == NO_INDEX)
        return report_path_text(report, sum->path, UNPLACED_NAME);
    const struct kernel_task *task = &report->kernel->tasks[sum->task];
    return xasprintf("[thread %u%s%s]", task->tid, *task->name ? " " : "", task->name);
}

static void print_split(const struct report *report, FILE *out)
{
    struct wall_split split = waits_split(&report->profile->totals);
    const uint64_t parts[] = {split.running, split.blocked, split.preempted};
    uint64_t wall = split.running + split.blocked + split.preempted;
    static const char *const names[] = {"running", "blocked", "preempted"};
    if (!wall)
        return;
    fputs("Wall time of all threads:", out);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        fprintf(out, "\n  %-9s %9s %6s", names[i], format_ns((double)parts[i]).text,
                format_percent((double)parts[i] / (double)wall).text);
    fputs("\n\n", out);
}

static void add_row(const struct report *report, const struct wait_sum *sum, struct table *table)
{
    const char *kind = wait_kind_name(sum->kind), *state = wait_state_name(sum->state);
    uint64_t running = report->profile->paths[sum->path].costs.self[EVENT_CPU];
    char *place = describe_place(report, sum);
    table_row(table);
    table_text(table, kind);
    table_whole(table, true, sum->time, format_ns((double)sum->time));
    table_either(table, sum->kind == WAIT_BLOCKED && state ? state : kind, state ?: "");
    table_whole(table, sum->count, sum->count, format_exact(sum->count));
    table_whole(table, sum->count, sum->longest, format_ns((double)sum->longest));
    if (report->profile->thread_count)
        table_whole(table, sum->path != ROOT_PATH, running, format_ns((double)running));
    table_whole(table, sum->has_queued, sum->queued, format_ns((double)sum->queued));
    table_either(table, sum->by ?: "-", sum->by ?: "");
    table_text(table, place);
    free(place);
}

static struct table *new_table(const struct report *report, FILE *out)
{
    bool is_traced = report->kernel->switches;
    struct table *table = report_table(report, out);
    table_column(table, (struct column){.key = "kind"});
    table_column(table, (struct column){.title = "time", .key = "time"});
    table_column(table, (struct column){.title = "state", .kind = COLUMN_LABEL, .key = "state", .place = 1});
    table_column(table, (struct column){.title = "waits", .dispensable = 1, .key = "count"});
    table_column(table, (struct column){.title = "longest", .dispensable = 4, .key = "longest"});
    if (report->profile->thread_count)
        table_column(table, (struct column){.title = "running", .dispensable = 3});
    table_column(table, (struct column){.title = is_traced ? "run queue" : NULL,
                                        .dispensable = 2,
                                        .key = "run_queue",
                                        .place = 1});
    table_column(table, (struct column){
                            .title = is_traced ? "by" : NULL, .kind = COLUMN_LABEL, .key = "by", .place = 1});
    table_column(table,
                 (struct column){.title = "call path", .kind = COLUMN_TEXT, .key = "path", .place = -1});
    return table;
}

bool waits_print(const struct report *report, FILE *out)
{
    struct waits *waits = load_wanted(report);
    size_t limit = report_limit(report, USUAL_ROWS), shown = waits->count < limit ? waits->count : limit;
    if (!report->csv)
        print_split(report, out);
    struct table *table = new_table(report, out);
    for (size_t i = 0; i < shown; i++)
        add_row(report, &waits->sums[i], table);
    table_finish_if_rows(table, out);
    report_say_left_out(report, shown, waits->count, out);
    if (shown)
        report_remark(
            report, out, "%s",
            report->kernel->switches
                ? "'By' is who ended a wait, or who took the CPU from a preempted thread. 'Run queue' is the "
                  "part of the time spent waiting for a CPU."
                : "To see who ended each wait, record as root with tracefs mounted.");
    if (!report->csv)
        wait_objects_print(report, waits, out);
    fflush(out);
    if (!shown)
        notice("there are no waits to show");
    waits_free(waits);
    return true;
}

static void write_sum(const struct report *report, const struct wait_sum *sum, struct json *json)
{
    json_begin_object(json, NULL);
    json_frames(json, "frames", report->profile, sum->path);
    if (sum->task != NO_INDEX) {
        json_uint(json, "tid", report->kernel->tasks[sum->task].tid);
        json_string(json, "thread", report->kernel->tasks[sum->task].name);
    }
    json_string(json, "kind", wait_kind_name(sum->kind));
    json_uint(json, "time", sum->time);
    if (sum->count) {
        json_uint(json, "count", sum->count);
        json_uint(json, "longest", sum->longest);
    }
    if (sum->state != STATE_UNKNOWN)
        json_string(json, "state", wait_state_name(sum->state));
    if (sum->has_queued)
        json_uint(json, "run_queue", sum->queued);
    json_string(json, "waker", sum->kind == WAIT_BLOCKED ? sum->by : NULL);
    if (sum->kind == WAIT_PREEMPTED && sum->by)
        json_string(json, "preempted_by", sum->by);
    wait_objects_write_json(&sum->objects, json);
    json_end_object(json);
}

void waits_write_json(const struct report *report, struct json *json)
{
    struct waits *waits = load_wanted(report);
    json_begin_array(json, "waits");
    for (size_t i = 0; i < waits->count; i++)
        write_sum(report, &waits->sums[i], json);
    json_end_array(json);
    waits_free(waits);
}
