#include "views/html/timeline_rows.h"

#include <string.h>

#include "base/memory.h"

enum { MAX_THREAD_GROUPS = 256, MAX_NAMED_GROUPS = 64 };

static const size_t budgets[TRACK_KINDS] = {
    [TRACK_GAPS] = 5000,      [TRACK_BLOCKED] = 20000, [TRACK_PREEMPTED] = 20000, [TRACK_MARKERS] = 20000,
    [TRACK_KERNEL] = 20000,   [TRACK_REGIONS] = 20000, [TRACK_SPANS] = 20000,     [TRACK_CALLS] = 200000,
    [TRACK_READINGS] = 40000, [TRACK_VALUES] = 20000,
};

struct gathering {
    const struct sources *sources;
    struct timeline_rows *rows;
    struct row_group **of_thread, **of_task; /* NULL for those that are left out */
    struct row_group *others, *named[MAX_NAMED_GROUPS];
};

static struct row_group *add_group(struct timeline_rows *rows, struct row_group group)
{
    struct row_group *added = xmalloc(sizeof *added);
    *added = group;
    *APPEND(rows->groups, rows->group_count) = added;
    return added;
}

static struct page_track *track_of(struct timeline_rows *rows, struct row_group *group,
                                   enum page_track_kind kind)
{
    if (!group->tracks[kind])
        group->tracks[kind] = pool_add_track(&rows->pools[kind]);
    return group->tracks[kind];
}

static struct item item_between(const struct gathering *gathering, uint32_t run, uint64_t start, uint64_t end)
{
    return (struct item){.start = page_time(gathering->sources, run, start),
                         .end = page_time(gathering->sources, run, end),
                         .path = NO_INDEX};
}

static int compare_by_cpu_time(const void *left, const void *right, void *threads)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    uint64_t a_time = ((const struct thread *)threads)[a].totals.all[EVENT_CPU];
    uint64_t b_time = ((const struct thread *)threads)[b].totals.all[EVENT_CPU];
    return a_time != b_time ? (a_time < b_time) - (a_time > b_time) : (a > b) - (a < b);
}

/* The busiest threads, in the profile's order. */
static void add_thread_groups(struct gathering *gathering)
{
    const struct profile *profile = gathering->sources->profile;
    uint32_t *busiest = xcalloc(profile->thread_count + 1, sizeof *busiest);
    bool *is_shown = xcalloc(profile->thread_count + 1, sizeof *is_shown);
    for (uint32_t t = 0; t < profile->thread_count; t++)
        busiest[t] = t;
    qsort_r(busiest, profile->thread_count, sizeof *busiest, compare_by_cpu_time, profile->threads);
    for (size_t i = 0; i < profile->thread_count && i < MAX_THREAD_GROUPS; i++)
        is_shown[busiest[i]] = true;
    for (uint32_t t = 0; t < profile->thread_count; t++) {
        const struct thread *thread = &profile->threads[t];
        struct item life = item_between(gathering, thread->run, thread->start, thread->end);
        if (is_shown[t])
            gathering->of_thread[t] = add_group(
                gathering->rows,
                (struct row_group){thread->name, t, thread->pid, thread->tid, life.start, life.end, {0}});
        else
            gathering->rows->threads_left_out++;
    }
    free(is_shown);
    free(busiest);
}

static struct item thread_item(const struct gathering *gathering, uint32_t thread, uint64_t start,
                               uint64_t end)
{
    return item_between(gathering, gathering->sources->profile->threads[thread].run, start, end);
}

static struct page_track *thread_track(struct gathering *gathering, uint32_t thread,
                                       enum page_track_kind kind)
{
    return track_of(gathering->rows, gathering->of_thread[thread], kind);
}

static bool on_thread(void *context, uint32_t thread)
{
    const struct gathering *gathering = context;
    return gathering->of_thread[thread] != NULL;
}

static void on_call(void *context, const struct timeline_span *call)
{
    struct item item = thread_item(context, call->thread, call->start, call->end);
    item.path = call->path;
    item.flags = call->flags;
    track_add(thread_track(context, call->thread, TRACK_CALLS), call->depth, item, call->costs);
}

static void on_region(void *context, const struct timeline_span *region)
{
    struct gathering *gathering = context;
    struct item item = thread_item(gathering, region->thread, region->start, region->end);
    item.path = region->path;
    item.flags = region->flags;
    item.text = gathering->sources->profile->regions[region->region].name;
    track_add(thread_track(gathering, region->thread, TRACK_REGIONS), region->depth, item, region->costs);
}

static void on_interval(void *context, const struct timeline_interval *interval)
{
    track_add(thread_track(context, interval->thread, TRACK_READINGS), 0,
              thread_item(context, interval->thread, interval->start, interval->end), interval->costs);
}

static void describe_wait(struct item *item, const struct kernel_trace *kernel,
                          const struct kernel_wait *wait)
{
    item->text = kernel_waker_name(kernel, wait->by);
    item->flags = wait->state;
    item->value = wait->end > wait->ready ? (double)(wait->end - wait->ready) : 0;
}

static void on_wait(void *context, const struct timeline_wait *wait)
{
    struct gathering *gathering = context;
    const struct kernel_trace *kernel = gathering->sources->kernel;
    const struct kernel_wait *seen = kernel_find_wait(kernel, wait->thread, wait->start, wait->end);
    struct item item = thread_item(gathering, wait->thread, wait->start, wait->end);
    item.path = wait->path;
    if (seen)
        describe_wait(&item, kernel, seen);
    enum page_track_kind kind = wait->kind == WAIT_BLOCKED ? TRACK_BLOCKED : TRACK_PREEMPTED;
    track_add(thread_track(gathering, wait->thread, kind), 0, item, NULL);
}

static void on_gap(void *context, const struct timeline_gap *gap)
{
    struct item item = thread_item(context, gap->thread, gap->start, gap->end);
    item.flags = gap->kind;
    track_add(thread_track(context, gap->thread, TRACK_GAPS), 0, item, NULL);
}

/* A task that the shim did not record has only the kernel's account of its waits. */
static void add_task_group(struct gathering *gathering, uint32_t index, const struct kernel_source *source)
{
    const struct kernel_trace *kernel = gathering->sources->kernel;
    const struct kernel_task *task = &kernel->tasks[index];
    if (gathering->rows->group_count >= MAX_THREAD_GROUPS) {
        gathering->rows->threads_left_out++;
        return;
    }
    struct row_group *group =
        add_group(gathering->rows,
                  (struct row_group){
                      task->name, NO_INDEX, task->pid, task->tid ? task->tid : task->kernel_tid, 0, 0, {0}});
    gathering->of_task[index] = group;
    for (size_t i = 0; i < task->wait_count; i++) {
        const struct kernel_wait *wait = &task->waits[i];
        struct item item = item_between(gathering, source->run, wait->start, wait->end);
        describe_wait(&item, kernel, wait);
        enum page_track_kind kind = wait->state == STATE_RUNNABLE ? TRACK_PREEMPTED : TRACK_BLOCKED;
        track_add(track_of(gathering->rows, group, kind), 0, item, NULL);
        group->start = i == 0 ? item.start : group->start;
        group->end = item.end;
    }
}

static void add_kernel_points(struct gathering *gathering, uint32_t index, const struct kernel_source *source)
{
    const struct sources *sources = gathering->sources;
    const struct kernel_task *task = &sources->kernel->tasks[index];
    for (size_t i = 0; i < task->point_count; i++) {
        const struct kernel_point *point = &task->points[i];
        if (point->kind == POINT_MARKER)
            continue;
        uint32_t thread = kernel_thread_at(sources->kernel, sources->profile, index, point->time);
        struct row_group *group =
            thread == NO_INDEX ? gathering->of_task[index] : gathering->of_thread[thread];
        struct item item = item_between(gathering, source->run, point->time, point->time);
        item.text = point->name;
        item.path = point->path;
        if (group)
            track_add(track_of(gathering->rows, group, TRACK_KERNEL), 0, item, NULL);
    }
}

static void add_tasks(struct gathering *gathering)
{
    const struct kernel_trace *kernel = gathering->sources->kernel;
    for (uint32_t index = 0; index < kernel->task_count; index++) {
        const struct kernel_task *task = &kernel->tasks[index];
        const struct kernel_source *source = &kernel->sources[task->source];
        if (!task->traced || !can_be_placed(gathering->sources, source->base))
            continue;
        if (task->first_thread == NO_INDEX && task->wait_count + task->point_count > 0)
            add_task_group(gathering, index, source);
        add_kernel_points(gathering, index, source);
    }
}

static struct row_group *group_named(struct gathering *gathering, const struct marker *marker,
                                     const char *name)
{
    for (size_t i = 0; i < MAX_NAMED_GROUPS; i++) {
        struct row_group **group = &gathering->named[i];
        if (!*group)
            *group = add_group(gathering->rows,
                               (struct row_group){.name = name, .thread = NO_INDEX, .pid = marker->pid});
        if ((*group)->pid == marker->pid && strcmp((*group)->name, name) == 0)
            return *group;
    }
    gathering->rows->markers_left_out++;
    return NULL;
}

static struct row_group *group_of_marker(struct gathering *gathering, const struct marker *marker)
{
    if (marker->form == MARKER_COUNTER || *marker->track)
        return group_named(gathering, marker, *marker->track ? marker->track : marker->name);
    if (marker->thread != NO_INDEX)
        return gathering->of_thread[marker->thread];
    if (marker->task != NO_INDEX && gathering->of_task[marker->task])
        return gathering->of_task[marker->task];
    if (!gathering->others)
        gathering->others =
            add_group(gathering->rows, (struct row_group){.name = "Other processes", .thread = NO_INDEX});
    return gathering->others;
}

static void add_marker(struct gathering *gathering, const struct marker *marker)
{
    bool is_paired = marker->partner != NO_INDEX;
    bool is_region = marker->form == MARKER_BEGIN || marker->form == MARKER_END;
    bool is_end = marker->form == MARKER_END || marker->form == MARKER_ASYNC_END;
    if (is_paired && (is_end || (is_region && marker->seen_by_shim))) /* drawn as a span or a region */
        return;
    struct row_group *group = group_of_marker(gathering, marker);
    if (!group)
        return;
    uint64_t end = is_paired ? gathering->sources->markers->markers[marker->partner].time : marker->time;
    struct item item = item_between(gathering, marker->run, marker->time, end);
    item.path = marker->path;
    item.text = is_paired || marker->form == MARKER_INSTANT ? marker->name : marker->text;
    item.value = marker->form == MARKER_COUNTER ? marker->level : 0;
    enum page_track_kind kind = is_paired                        ? TRACK_SPANS
                                : marker->form == MARKER_COUNTER ? TRACK_VALUES
                                                                 : TRACK_MARKERS;
    track_add(track_of(gathering->rows, group, kind), 0, item, NULL);
}

struct timeline_rows *timeline_rows_gather(const struct sources *sources, uint64_t min_duration)
{
    struct timeline_rows *rows = xcalloc(1, sizeof *rows);
    for (enum page_track_kind kind = 0; kind < TRACK_KINDS; kind++) {
        bool has_costs = kind == TRACK_CALLS || kind == TRACK_REGIONS || kind == TRACK_READINGS;
        bool has_length = kind == TRACK_BLOCKED || kind == TRACK_PREEMPTED || kind == TRACK_REGIONS ||
                          kind == TRACK_SPANS || kind == TRACK_CALLS;
        rows->pools[kind] = (struct pool){.limit = budgets[kind],
                                          .shortest = has_length ? min_duration : 0,
                                          .cost_count = has_costs ? sources->profile->event_count : 0};
    }
    struct gathering gathering = {
        .sources = sources,
        .rows = rows,
        .of_thread = xcalloc(sources->profile->thread_count + 1, sizeof(struct row_group *)),
        .of_task = xcalloc(sources->kernel->task_count + 1, sizeof(struct row_group *)),
    };
    add_thread_groups(&gathering);
    progress_begin("summarising the timeline", PROGRESS_STEPS);
    timeline_walk(sources->profile, &(struct timeline_visitor){
                                        .context = &gathering,
                                        .thread_begin = on_thread,
                                        .call_end = on_call,
                                        .region_end = on_region,
                                        .interval = on_interval,
                                        .wait = on_wait,
                                        .gap = on_gap,
                                        .progress = show_progress,
                                    });
    progress_end();
    add_tasks(&gathering);
    for (size_t i = 0; i < sources->markers->count; i++)
        if (can_be_placed(sources, sources->markers->markers[i].base))
            add_marker(&gathering, &sources->markers->markers[i]);
    free(gathering.of_thread);
    free(gathering.of_task);
    return rows;
}

void timeline_rows_free(struct timeline_rows *rows)
{
    for (enum page_track_kind kind = 0; kind < TRACK_KINDS; kind++)
        pool_free(&rows->pools[kind]);
    for (size_t i = 0; i < rows->group_count; i++)
        free(rows->groups[i]);
    free(rows->groups);
    free(rows);
}
