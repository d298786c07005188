/* The end of a process. Other threads may still be running, so nothing is torn down. */
#include "life/life.h"

/* Not so in a vfork child, which runs on its parent's memory. */
static bool is_own_process(void)
{
    return process.state == PROCESS_ON && !is_aside &&
           (!fork_wiped->alive || process.pid == (uint32_t)SYS(getpid));
}

static bool is_dead_predecessor(const struct lane *lane, void *context)
{
    bool thorough = *(bool *)context;
    if (lane->pid_namespace != process.pid_namespace || lane->process == process.id)
        return false;
    return lane->pid == process.pid || (thorough && !process_is_alive(lane->pid));
}

static bool collector_can_reap(void)
{
    return collector_is_draining() &&
           process.run.arena.header->collector_pid_namespace == process.pid_namespace;
}

static void reap(bool thorough)
{
    uint8_t buffer[OWN_HARVEST_BYTES];
    harvest_dead(OWN_HARVEST(buffer), is_dead_predecessor, &thorough);
}

void reap_predecessors(void)
{
    bool thorough = process.run.arena.header->free_lanes <= 0 && !collector_can_reap();
    if (thorough || !process.was_forked)
        reap(thorough);
}

static void note_threads_alive(struct thread *self, void *unused)
{
    struct thread *thread;
    (void)unused;
    FOR_EACH_THREAD (thread) {
        if (thread == self)
            meter_refresh(self);
        else if (thread->use == THREAD_IN_USE)
            lane_note_alive(thread->lane, read_clock(CLOCK_MONOTONIC));
        thread->lane->exiting = 1;
        lane_alert(thread->lane); /* if it goes on after all, its next reading says so */
    }
}

static void write_out(struct thread *self, void *unused)
{
    struct arena *arena = &process.run.arena;
    uint8_t buffer[OWN_HARVEST_BYTES];
    struct thread *thread;
    (void)unused;
    if (collector_can_reap() && !arena->private_pages)
        return;
    self->written_at = self->top;
    FOR_EACH_THREAD (thread) {
        if (thread->lane->state == LANE_ACTIVE)
            harvest_lane(OWN_HARVEST(buffer), thread->lane, LANE_ACTIVE, LANE_WRITTEN);
    }
    /* What a sandboxed process executes must find the run, to learn that it has to stay out. */
    if (arena->header->collector_seen || arena->header->sandboxed)
        return;
    reap(true);
    uint32_t none = 0;
    if (atomic_compare_exchange_strong(&arena->header->unwritten, &none, ARENA_CLOSED))
        SYS(unlinkat, AT_FDCWD, process.run.arena_path, 0);
}

static void store_snapshots(struct thread *self, void *unused)
{
    uint8_t buffer[OWN_HARVEST_BYTES];
    struct thread *thread;
    (void)self, (void)unused;
    FOR_EACH_THREAD (thread) {
        harvest_snapshot(OWN_HARVEST(buffer), thread->lane, ENDING_EXITED);
    }
}

static struct thread *take_last_readings(void)
{
    struct thread *thread = is_own_process() ? boundary_begin(ON_REQUEST, CALLER_SP()) : NULL;
    if (thread) {
        boundary_end(thread);
        run_aside(thread, note_threads_alive, NULL);
    }
    return thread;
}

void process_may_end(void)
{
    struct thread *thread = take_last_readings();
    /* Private pages would vanish unread. */
    if (thread && process.run.arena.private_pages)
        run_aside(thread, store_snapshots, NULL);
}

void process_exit(void *unused)
{
    struct thread *thread = take_last_readings();
    if (thread)
        run_aside(thread, write_out, unused);
}

static void stop_threads(struct thread *self, void *unused)
{
    struct thread *thread;
    write_out(self, unused);
    process.state = PROCESS_OFF;
    FOR_EACH_THREAD (thread) {
        thread->alive = thread->watching = false;
        thread->due = DUE_FULL_READING;
        lane_alert(thread->lane);
    }
}

void process_stop(void)
{
    struct thread *thread = take_last_readings();
    if (thread)
        run_aside(thread, stop_threads, NULL);
}
