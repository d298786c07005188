/*
 * Which of the kernel's tasks is which of the profile's threads. Their ids differ inside a pid
 * namespace; there, a task is recognised by waiting and writing markers just when the thread did.
 */
#include "analysis/kernel/steps.h"

#include "base/memory.h"
#include <string.h>

enum { MAX_TRIES = 64, MAX_CANDIDATES = 8, MAX_NEIGHBOURS = 4096 };

/* A wait or a marker of any task. Like a task_id, it leads with what it is sorted by. */
struct moment {
    uint64_t time;
    uint32_t task, index;
};

struct moments {
    struct moment *items;
    size_t count;
};

struct ballot {
    uint32_t tries;
    uint32_t tasks[MAX_CANDIDATES], votes[MAX_CANDIDATES];
};

struct election {
    const struct kernel_trace *kernel;
    const struct profile *profile;
    const struct kernel_source *source;
    int64_t lead;
    uint64_t marker_doubt;
    struct moments waits, markers;
    struct ballot *ballots;
};

/* A marker's text makes it better evidence than a wait. */
enum { WAIT_WEIGHT = 1, MARKER_WEIGHT = 2, LEAST_VOTES = 2 };

static void list_moments(struct election *election, uint32_t source)
{
    struct moments *waits = &election->waits, *markers = &election->markers;
    for (uint32_t t = 0; t < election->kernel->task_count; t++) {
        const struct kernel_task *task = &election->kernel->tasks[t];
        if (task->source != source)
            continue;
        for (uint32_t i = 0; i < task->wait_count; i++)
            *APPEND(waits->items, waits->count) = (struct moment){task->waits[i].start, t, i};
        for (uint32_t i = 0; i < task->point_count; i++) {
            if (task->points[i].kind != POINT_MARKER)
                continue;
            *APPEND(markers->items, markers->count) = (struct moment){task->points[i].time, t, i};
            if (task->points[i].uncertainty > election->marker_doubt)
                election->marker_doubt = task->points[i].uncertainty;
        }
    }
    if (waits->count)
        qsort(waits->items, waits->count, sizeof *waits->items, compare_leading_times);
    if (markers->count)
        qsort(markers->items, markers->count, sizeof *markers->items, compare_leading_times);
    election->marker_doubt += election->source->uncertainty;
}

static void vote(struct ballot *ballot, uint32_t task, unsigned weight)
{
    ballot->tries += weight;
    for (unsigned i = 0; task != NO_INDEX && i < MAX_CANDIDATES; i++) {
        if (!ballot->votes[i] || ballot->tasks[i] == task) {
            ballot->tasks[i] = task;
            ballot->votes[i] += weight;
            return;
        }
    }
}

/* The moments from `start` to `end`. Gives false if the trace could not hold one, or enough was tried. */
static bool find_range(const struct election *election, const struct moments *moments, uint32_t thread,
                       uint64_t start, uint64_t end, size_t range[2])
{
    if (!moments->count || election->ballots[thread].tries >= MAX_TRIES || end < moments->items[0].time ||
        start > moments->items[moments->count - 1].time)
        return false;
    range[0] = first_at_or_after(moments->items, moments->count, sizeof *moments->items, start);
    range[1] = first_at_or_after(moments->items, moments->count, sizeof *moments->items, end + 1);
    if (range[1] > range[0] + MAX_NEIGHBOURS)
        range[1] = range[0] + MAX_NEIGHBOURS;
    return true;
}

/* Of several that fit, the one with the thread's own id is the likeliest. */
static bool has_same_id(const struct election *election, uint32_t task, uint32_t thread)
{
    return election->kernel->tasks[task].tid == election->profile->threads[thread].tid;
}

static void vote_by_wait(void *context, const struct timeline_wait *wait)
{
    struct election *election = context;
    uint64_t start = wait->start + (uint64_t)election->lead, end = wait->end + (uint64_t)election->lead;
    uint64_t tolerance = SWITCH_TOLERANCE_NS + election->source->uncertainty, least = UINT64_MAX;
    uint32_t best = NO_INDEX;
    size_t range[2];
    if (!find_range(election, &election->waits, wait->thread, time_before(start, tolerance),
                    start + tolerance, range))
        return;

    for (size_t i = range[0]; i < range[1]; i++) {
        const struct moment *moment = &election->waits.items[i];
        uint64_t late = time_apart(election->kernel->tasks[moment->task].waits[moment->index].end, end);
        uint64_t misfit = has_same_id(election, moment->task, wait->thread)
                              ? 0
                              : 1 + time_apart(moment->time, start) + late;
        if (late <= tolerance && misfit < least) {
            least = misfit;
            best = moment->task;
        }
    }
    vote(&election->ballots[wait->thread], best, WAIT_WEIGHT);
}

static void vote_by_marker(void *context, const struct timeline_marker *marker)
{
    struct election *election = context;
    uint64_t start = time_before(marker->time + (uint64_t)election->lead, election->marker_doubt);
    uint64_t end = marker->latest + (uint64_t)election->lead + election->marker_doubt;
    uint32_t best = NO_INDEX;
    size_t range[2];
    if (marker->source != MARKER_WRITTEN ||
        !find_range(election, &election->markers, marker->thread, start, end, range))
        return;

    for (size_t i = range[0]; i < range[1]; i++) {
        const struct moment *moment = &election->markers.items[i];
        if (marker_texts_match(marker, election->kernel->tasks[moment->task].points[moment->index].text) &&
            (best == NO_INDEX || has_same_id(election, moment->task, marker->thread)))
            best = moment->task;
    }
    vote(&election->ballots[marker->thread], best, MARKER_WEIGHT);
}

static bool may_be_in(const struct kernel_source *source, const struct profile *profile, uint32_t thread,
                      int64_t lead)
{
    const struct thread *candidate = &profile->threads[thread];
    return (*source->file || strcmp(source->boot_id, profile->runs[candidate->run].boot_id) == 0) &&
           candidate->start + (uint64_t)lead <= source->end &&
           candidate->end + (uint64_t)lead >= source->start;
}

static bool may_vote(void *context, uint32_t thread)
{
    const struct election *election = context;
    return election->kernel->task_of_thread[thread] == NO_INDEX &&
           may_be_in(election->source, election->profile, thread, election->lead);
}

static uint32_t winner(const struct ballot *ballot)
{
    for (unsigned i = 0; i < MAX_CANDIDATES; i++)
        if (ballot->votes[i] >= LEAST_VOTES && 2 * ballot->votes[i] > ballot->tries)
            return ballot->tasks[i];
    return NO_INDEX;
}

uint32_t *kernel_recognise(const struct kernel_trace *kernel, const struct profile *profile, uint32_t source,
                           int64_t lead)
{
    struct election election = {
        .kernel = kernel, .profile = profile, .source = &kernel->sources[source], .lead = lead};
    election.ballots = xcalloc(profile->thread_count, sizeof *election.ballots);
    bool has_voters = false;
    for (uint32_t thread = 0; thread < profile->thread_count && !has_voters; thread++)
        has_voters = may_vote(&election, thread);
    if (has_voters) {
        list_moments(&election, source);
        timeline_walk(profile, &(struct timeline_visitor){.context = &election,
                                                          .thread_begin = may_vote,
                                                          .wait = vote_by_wait,
                                                          .marker = vote_by_marker});
    }

    uint32_t *tasks = xcalloc(profile->thread_count, sizeof *tasks);
    for (size_t thread = 0; thread < profile->thread_count; thread++)
        tasks[thread] = winner(&election.ballots[thread]);
    free(election.ballots);
    free(election.waits.items);
    free(election.markers.items);
    return tasks;
}

static void link_thread(struct kernel_trace *kernel, const struct profile *profile, uint32_t thread,
                        uint32_t index)
{
    struct kernel_task *task = &kernel->tasks[index];
    const struct thread *joined = &profile->threads[thread];
    uint32_t *link = &task->first_thread;
    while (*link != NO_INDEX && profile->threads[*link].start <= joined->start)
        link = &kernel->next_thread[*link];
    kernel->next_thread[thread] = *link;
    *link = thread;
    kernel->task_of_thread[thread] = index;

    task->pid = joined->pid;
    task->tid = joined->tid;
    task->run = joined->run;
    if (!*task->name)
        task->name = joined->name;
    struct kernel_source *source = &kernel->sources[task->source];
    if (*source->file) {
        task->traced = true;
        source->run = joined->run;
    }
}

struct task_id {
    uint64_t tid;
    uint32_t task;
};

typedef bool task_test(const struct kernel_trace *kernel, const struct profile *profile,
                       const struct kernel_task *task, uint32_t thread);

static bool was_traced_for(const struct kernel_trace *kernel, const struct profile *profile,
                           const struct kernel_task *task, uint32_t thread)
{
    (void)kernel;
    return task->traced && task->run == profile->threads[thread].run;
}

/* An imported trace may hold any task of any host, so an equal id is not enough. */
static bool looks_the_same(const struct kernel_trace *kernel, const struct profile *profile,
                           const struct kernel_task *task, uint32_t thread)
{
    const struct kernel_source *source = &kernel->sources[task->source];
    const struct thread *candidate = &profile->threads[thread];
    if (!*source->file || source->base != TIME_MONOTONIC || !may_be_in(source, profile, thread, 0))
        return false;
    if (task->first_thread != NO_INDEX)
        return profile->threads[task->first_thread].run == candidate->run;
    return profile->host_count == 1 && strcmp(task->name, candidate->name) == 0;
}

/* Joins each thread that has exactly one fitting task with its id. */
static void join_by_id(struct kernel_trace *kernel, const struct profile *profile, task_test *fits)
{
    size_t count = kernel->task_count;
    struct task_id *ids = xcalloc(count, sizeof *ids);
    for (uint32_t i = 0; i < count; i++)
        ids[i] = (struct task_id){kernel->tasks[i].tid, i};
    qsort(ids, count, sizeof *ids, compare_leading_times);

    for (uint32_t thread = 0; thread < profile->thread_count; thread++) {
        uint32_t tid = profile->threads[thread].tid, found = NO_INDEX, fitting = 0;
        for (size_t i = first_at_or_after(ids, count, sizeof *ids, tid); i < count && ids[i].tid == tid;
             i++) {
            if (fits(kernel, profile, &kernel->tasks[ids[i].task], thread)) {
                found = ids[i].task;
                fitting++;
            }
        }
        if (fitting == 1 && kernel->task_of_thread[thread] == NO_INDEX)
            link_thread(kernel, profile, thread, found);
    }
    free(ids);
}

static void join_by_time(struct kernel_trace *kernel, const struct profile *profile, uint32_t source)
{
    uint32_t *tasks = kernel_recognise(kernel, profile, source, 0);
    for (uint32_t thread = 0; thread < profile->thread_count; thread++)
        if (tasks[thread] != NO_INDEX)
            link_thread(kernel, profile, thread, tasks[thread]);
    free(tasks);
}

static bool has_markers(const struct kernel_task *task)
{
    for (size_t i = 0; i < task->point_count; i++)
        if (task->points[i].kind == POINT_MARKER)
            return true;
    return false;
}

/*
 * A trace that was limited to some tasks holds only part of the switches of the others. With no
 * thread to go by, take it that it was about those that wrote markers, or else about all.
 */
static void choose_traced_tasks(struct kernel_trace *kernel)
{
    for (size_t i = 0; i < kernel->task_count; i++)
        if (*kernel->sources[kernel->tasks[i].source].file && kernel->tasks[i].kernel_tid)
            kernel->tasks[i].traced = !kernel->markers || has_markers(&kernel->tasks[i]);
}

void kernel_join(struct kernel_trace *kernel, const struct profile *profile)
{
    if (!profile->thread_count) {
        choose_traced_tasks(kernel);
        return;
    }
    join_by_id(kernel, profile, was_traced_for);
    for (uint32_t source = 0; source < kernel->source_count; source++)
        if (kernel->sources[source].base == TIME_MONOTONIC)
            join_by_time(kernel, profile, source);
    join_by_id(kernel, profile, looks_the_same);
}
