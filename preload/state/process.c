#include "state/process.h"
#include "state/sites.h"

struct process process;
struct site sites[MAX_SITES];
struct thread idle_thread;
__thread struct thread *this_thread = &idle_thread;
struct thread *_Atomic all_threads;

struct thread *thread_next(const struct thread *previous)
{
    struct thread *thread = previous ? previous->next : all_threads;
    while (thread && thread->use != THREAD_IN_USE && thread->use != THREAD_EXITING)
        thread = thread->next;
    return thread;
}

bool collector_is_draining(void)
{
    uint64_t seen = process.run.arena.header->collector_seen;
    return seen && excess(read_clock(CLOCK_MONOTONIC), seen) < SECOND / 2;
}

void process_set_paused(bool paused, uint64_t now)
{
    struct thread *thread;
    process.paused = paused;
    FOR_EACH_THREAD (thread) {
        lane_set_paused(&process.run.arena, thread->lane, paused, now);
    }
}

struct retired {
    void *block;
    size_t size;
    struct retired *next;
};

void retire(struct thread *thread, void *block, size_t size)
{
    struct retired *entry = block ? pool_allocate(sizeof *entry) : NULL;
    if (entry) {
        *entry = (struct retired){block, size, thread->retired};
        thread->retired = entry;
    }
}

void free_retired(struct thread *thread)
{
    for (struct retired *entry; (entry = thread->retired);) {
        thread->retired = entry->next;
        pool_free(entry->block, entry->size);
        pool_free(entry, sizeof *entry);
    }
}
