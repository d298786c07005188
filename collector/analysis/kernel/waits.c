/* The tree has each path's exact sums; the timeline and ftrace tell how those divide. */
#include "analysis/kernel/waits.h"

#include "analysis/kernel/steps.h"
#include "base/memory.h"
#include <uthash.h>

enum { KINDS = WAIT_PREEMPTED + 1, MAX_SUMS = 1 << 20, NAME_BYTES = 32 };

/* Threads of one name count as one waker. */
struct sum_key {
    uint32_t path, task, thread, kind, state, has_queued;
    char by[NAME_BYTES];
};

struct wait_entry {
    struct sum_key key;
    struct wait_sum sum;
    UT_hash_handle hh;
};

struct wait_tally {
    const struct kernel_trace *kernel;
    bool is_by_thread;
    struct wait_entry *entries;
    struct object_tally *objects;
    uint64_t (*left)[KINDS]; /* of each path's exact sums, once what was seen is taken out */
};

static struct wait_sum *find_sum(struct wait_tally *tally, struct wait_sum like)
{
    struct sum_key key;
    memset(&key, 0, sizeof key);
    key.path = like.path;
    key.task = like.task;
    key.thread = like.thread = tally->is_by_thread ? like.thread : NO_INDEX;
    key.kind = like.kind;
    key.state = like.state;
    key.has_queued = like.has_queued;
    if (like.by)
        memcpy(key.by, like.by, strnlen(like.by, sizeof key.by));
    struct wait_entry *entry;
    HASH_FIND(hh, tally->entries, &key, sizeof key, entry);
    if (!entry) {
        entry = xcalloc(1, sizeof *entry);
        entry->key = key;
        entry->sum = like;
        HASH_ADD(hh, tally->entries, key, sizeof key, entry);
    }
    return &entry->sum;
}

static enum wait_kind kind_of(const struct kernel_wait *wait)
{
    return wait->state == STATE_RUNNABLE ? WAIT_PREEMPTED : WAIT_BLOCKED;
}

/* `seen` is NULL if ftrace did not see it. */
static struct wait_sum *add_wait(struct wait_tally *tally, struct wait_sum like, uint64_t time,
                                 const struct kernel_wait *seen)
{
    if (seen && HASH_COUNT(tally->entries) < MAX_SUMS) {
        like.state = seen->state;
        like.by = kernel_waker_name(tally->kernel, seen->by);
        like.has_queued = seen->is_ready_known;
    }
    struct wait_sum *sum = find_sum(tally, like);
    sum->time += time;
    sum->count++;
    if (time > sum->longest) {
        sum->longest = time;
        sum->longest_start = like.longest_start;
    }
    if (seen && sum->has_queued) {
        uint64_t queued = seen->end - seen->ready;
        sum->queued += like.kind == WAIT_PREEMPTED || queued > time ? time : queued;
    }
    return sum;
}

static void add_timeline_wait(void *context, const struct timeline_wait *wait)
{
    struct wait_tally *tally = context;
    uint64_t *left = &tally->left[wait->path][wait->kind];
    uint64_t time = wait->end - wait->start < *left ? wait->end - wait->start : *left;
    if (!time)
        return;
    *left -= time;
    const struct kernel_wait *seen = kernel_find_wait(tally->kernel, wait->thread, wait->start, wait->end);
    struct wait_sum *sum = add_wait(tally,
                                    (struct wait_sum){.path = wait->path,
                                                      .task = NO_INDEX,
                                                      .thread = wait->thread,
                                                      .kind = wait->kind,
                                                      .longest_start = wait->start},
                                    time, seen && kind_of(seen) == wait->kind ? seen : NULL);
    object_tally_add(&tally->objects, &sum->objects, wait, time);
}

static void add_profile_waits(struct wait_tally *tally, const struct profile *profile)
{
    tally->left = xcalloc(profile->path_count, sizeof *tally->left);
    uint64_t *unplaced = tally->left[ROOT_PATH];
    unplaced[WAIT_BLOCKED] = profile->totals.blocked;
    unplaced[WAIT_PREEMPTED] = profile->totals.preempted;
    for (size_t path = ROOT_PATH + 1; path < profile->path_count; path++) {
        tally->left[path][WAIT_BLOCKED] = profile->paths[path].costs.blocked;
        tally->left[path][WAIT_PREEMPTED] = profile->paths[path].costs.preempted;
        for (unsigned kind = 0; kind < KINDS; kind++)
            unplaced[kind] = time_before(unplaced[kind], tally->left[path][kind]);
    }
    if (profile->totals.blocked || profile->totals.preempted)
        timeline_walk(profile, &(struct timeline_visitor){.context = tally, .wait = add_timeline_wait});
    object_tally_finish(tally->objects, profile);

    for (uint32_t path = 0; path < profile->path_count; path++) {
        for (enum wait_kind kind = WAIT_BLOCKED; kind <= WAIT_PREEMPTED; kind++) {
            if (!tally->left[path][kind])
                continue;
            struct wait_sum *sum = find_sum(
                tally, (struct wait_sum){.path = path, .task = NO_INDEX, .thread = NO_INDEX, .kind = kind});
            sum->time += tally->left[path][kind];
            sum->count = sum->longest = 0;
        }
    }
    free(tally->left);
}

static void add_kernel_waits(struct wait_tally *tally)
{
    const struct kernel_trace *kernel = tally->kernel;
    for (uint32_t t = 0; t < kernel->task_count; t++) {
        const struct kernel_task *task = &kernel->tasks[t];
        if (!task->traced || kernel->sources[task->source].base == TIME_TICKS)
            continue;
        for (size_t i = 0; i < task->wait_count; i++) {
            const struct kernel_wait *wait = &task->waits[i];
            add_wait(tally,
                     (struct wait_sum){.path = ROOT_PATH,
                                       .task = t,
                                       .thread = NO_INDEX,
                                       .kind = kind_of(wait),
                                       .longest_start = wait->start},
                     wait->end - wait->start, wait);
        }
    }
}

static int compare_entries(const struct wait_entry *a, const struct wait_entry *b)
{
    int order = compare_leading_times(&b->sum.time, &a->sum.time);
    return order ? order : memcmp(&a->key, &b->key, sizeof a->key);
}

static struct waits *load(const struct profile *profile, struct wait_tally tally)
{
    if (profile->thread_count)
        add_profile_waits(&tally, profile);
    else
        add_kernel_waits(&tally);

    struct waits *waits = xcalloc(1, sizeof *waits);
    HASH_SORT(tally.entries, compare_entries);
    struct wait_entry *entry = tally.entries;
    HASH_CLEAR(hh, tally.entries);
    for (struct wait_entry *next; entry; entry = next) {
        *APPEND(waits->sums, waits->count) = entry->sum;
        next = entry->hh.next;
        free(entry);
    }
    return waits;
}

struct waits *waits_load(const struct profile *profile, const struct kernel_trace *kernel)
{
    return load(profile, (struct wait_tally){.kernel = kernel});
}

struct waits *waits_load_by_thread(const struct profile *profile, const struct kernel_trace *kernel)
{
    return load(profile, (struct wait_tally){.kernel = kernel, .is_by_thread = true});
}

struct wall_split waits_split(const struct totals *totals)
{
    uint64_t wall = totals->placed[EVENT_WALL] + totals->unplaced[EVENT_WALL];
    return (struct wall_split){time_before(wall, totals->blocked + totals->preempted), totals->blocked,
                               totals->preempted};
}

void waits_free(struct waits *waits)
{
    for (size_t i = 0; waits && i < waits->count; i++)
        wait_objects_free(&waits->sums[i].objects);
    if (waits)
        free(waits->sums);
    free(waits);
}

const char *wait_kind_name(enum wait_kind kind)
{
    return kind == WAIT_BLOCKED ? "blocked" : "preempted";
}
