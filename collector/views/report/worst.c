#include "views/report/worst.h"
#include "base/arrays.h"
#include "base/memory.h"
#include <string.h>

static const double NOTABLE_WAIT = 0.01; /* of the call's wall time */

void worst_calls_add(struct worst_calls *calls, const struct distribution *each, unsigned event)
{
    for (unsigned i = 0; i < each->worst_count; i++)
        *APPEND(calls->all, calls->count) = (struct inside){.call = each->worst[i], .event = event};
}

static const struct inside *inside_of(const struct worst_calls *calls, const struct worst_call *call,
                                      unsigned event)
{
    for (const struct inside *inside = calls->all; inside && inside < END_OF(calls->all, calls->count);
         inside++)
        if (inside->event == event && inside->call.thread == call->thread &&
            inside->call.path == call->path && inside->call.start == call->start &&
            inside->call.end == call->end)
            return inside;
    return NULL;
}

/* The frames of `path` below those of `outer`, or all of them if it is not below. The caller frees it. */
static char *path_below(const struct report *report, uint32_t path, uint32_t outer)
{
    const struct profile *profile = report->profile;
    char *text = path_text(profile, path, report->labels, " > "),
         *start = path_text(profile, outer, report->labels, " > ");
    bool is_below = path > outer && path < profile->paths[outer].end && outer != ROOT_PATH;
    char *below = xstrdup(path == outer ? "itself"
                          : is_below    ? text + strlen(start) + strlen(" > ")
                          : *text       ? text
                                        : UNPLACED_NAME);
    free(start);
    free(text);
    return below;
}

/* `path` is NO_INDEX for what belongs to none. */
static void add_detail(const struct report *report, struct table *table, const struct inside *inside,
                       const char *what, struct figure amount, uint32_t path)
{
    char *below = path == NO_INDEX ? NULL : path_below(report, path, inside->call.path);
    table_row(table);
    for (unsigned i = 0; i < report->profile->event_count + 2; i++)
        table_text(table, "");
    table_cell(table, "  %s %s%s%s", amount.text, what, below ? " in " : "", below ?: "");
    table_style_row(table, STYLE_DIM);
    free(below);
}

static void add_details(const struct report *report, struct table *table, const struct inside *inside)
{
    const struct profile_event *event = &report->profile->events[report->event];
    double least = NOTABLE_WAIT * (double)inside->call.costs[EVENT_WALL];
    bool main_is_wait = inside->wait_count && inside->waits[0].path == inside->main.path &&
                        report->event == EVENT_WALL &&
                        (double)inside->waits[0].cost > (double)inside->main.cost - least;
    if (inside->main.path != inside->call.path && !main_is_wait)
        add_detail(report, table, inside, event->name, event_format(event, (double)inside->main.cost),
                   inside->main.path);
    for (const struct inside_part *wait = inside->waits; wait < END_OF(inside->waits, inside->wait_count);
         wait++)
        if ((double)wait->cost >= least)
            add_detail(report, table, inside, "blocked", format_ns((double)wait->cost), wait->path);
    if (inside->preempted && (double)inside->preempted >= least)
        add_detail(report, table, inside, "waiting for a CPU", format_ns((double)inside->preempted),
                   NO_INDEX);
}

void worst_calls_print(const struct report *report, const struct worst_calls *calls,
                       const struct distribution *each, FILE *out)
{
    const struct profile *profile = report->profile;
    struct table *table = table_new();
    table_column(table, (struct column){.title = "    worst"});
    for (unsigned event = 0; event < profile->event_count; event++)
        if (event != report->event)
            table_column(table, (struct column){.title = profile->events[event].name, .dispensable = 2});
    table_column(table, (struct column){.title = "began at"});
    table_column(table, (struct column){.title = "thread", .dispensable = 1});
    table_column(table, (struct column){.title = "path, and what it spent inside", .kind = COLUMN_TEXT});
    table_protect_text(table, 40);
    for (const struct worst_call *call = each->worst; call < END_OF(each->worst, each->worst_count); call++) {
        const struct thread *thread = &profile->threads[call->thread];
        char *path = path_text(profile, call->path, report->labels, " > ");
        table_row(table);
        table_text(table, event_format(&profile->events[report->event], (double)call->cost).text);
        for (unsigned event = 0; event < profile->event_count; event++)
            if (event != report->event)
                table_whole(table, event_set_has(thread->totals.counted, event), call->costs[event],
                            event_format(&profile->events[event], (double)call->costs[event]));
        table_cell(table, "%.6f s", (double)profile_time(profile, thread->run, call->start) / 1e9);
        table_cell(table, "%u", thread->tid);
        table_text(table, path);
        free(path);
        if (inside_of(calls, call, report->event))
            add_details(report, table, inside_of(calls, call, report->event));
    }
    table_finish(table, out);
}

static void write_part(const struct profile *profile, const char *key, const char *figure,
                       struct inside_part part, struct json *json)
{
    json_begin_object(json, key);
    json_frames(json, "frames", profile, part.path);
    json_uint(json, figure, part.cost);
    json_end_object(json);
}

static void write_inside(const struct profile *profile, const struct inside *inside, struct json *json)
{
    write_part(profile, "main", "cost", inside->main, json);
    json_uint(json, "blocked", inside->blocked);
    json_uint(json, "preempted", inside->preempted);
    json_begin_array(json, "waits");
    for (unsigned i = 0; i < inside->wait_count; i++)
        write_part(profile, NULL, "time", inside->waits[i], json);
    json_end_array(json);
}

void worst_calls_write_json(const struct profile *profile, const struct worst_calls *calls,
                            const struct distribution *each, unsigned event, struct json *json)
{
    json_begin_array(json, "worst");
    for (const struct worst_call *call = each->worst; call < END_OF(each->worst, each->worst_count); call++) {
        const struct thread *thread = &profile->threads[call->thread];
        json_begin_object(json, NULL);
        json_uint(json, "cost", call->cost);
        json_uint(json, "time", call->start);
        json_string(json, "host", profile->processes[thread->process].host);
        json_uint(json, "pid", thread->pid);
        json_uint(json, "tid", thread->tid);
        json_frames(json, "frames", profile, call->path);
        json_costs(json, "total", profile, thread->totals.counted, call->costs);
        if (inside_of(calls, call, event))
            write_inside(profile, inside_of(calls, call, event), json);
        json_end_object(json);
    }
    json_end_array(json);
}
