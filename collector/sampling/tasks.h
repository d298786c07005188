/* The threads and processes that are being sampled, and how each thread's time was spent. */
#ifndef PMCB_SAMPLING_TASKS_H
#define PMCB_SAMPLING_TASKS_H

#include "base/tables.h"
#include "sampling/deep_stack.h"
#include "sampling/space.h"
#include <stdio.h>

struct sampled_process {
    uint64_t number; /* that of its first thread */
    pid_t pid, own_pid;
    unsigned thread_count;
    bool is_fork;
    char *command;
    time_t started; /* by the wall clock; 0 if that was before we came */
    struct space space;
    FILE *perf_map;
    size_t frames_named;
    UT_hash_handle hh;
};

/* What is known of the wait that a thread is in, or is about to begin. */
struct wait_path {
    uint32_t frame;      /* 0 if nothing is */
    uint64_t stands_for; /* how many waits */
    uint64_t read_until; /* it was read from the live thread, and holds only if the wait lasted until then */
    bool is_cut, was_polled;
};

struct sampled_thread {
    struct logged_thread logged;
    pid_t tid;
    struct sampled_process *process;
    enum sample_kind state; /* since logged.end */
    struct wait_path wait;
    uint64_t preempted, preempted_at; /* not yet given to a sample */
    uint64_t sampled_cpu; /* what its ticks, and the faults that stand in for hidden ones, account for */
    size_t new_frames;    /* that its samples have added to the journal */
    uint64_t written_at;
    bool has_run; /* since it was written */
    struct deep_stack deep;
    UT_hash_handle hh;
};

/* Start with {journal, {journal}}. */
struct tasks {
    struct journal *journal;
    struct images images;
    struct sampled_thread *threads;
    struct sampled_process *processes;
    uint64_t thread_count;
    bool is_paused;
};

struct sampled_thread *tasks_find(const struct tasks *tasks, pid_t tid);

/* Finds a thread, or else learns of it, and of its process, from /proc. */
struct sampled_thread *tasks_meet(struct tasks *tasks, pid_t pid, pid_t tid, uint64_t time);

void tasks_fork(struct tasks *tasks, const struct sampled_thread *parent, pid_t pid, pid_t tid,
                uint64_t time);
struct sampled_thread *tasks_exec(struct tasks *tasks, pid_t pid, uint64_t time);
void tasks_exit(struct tasks *tasks, struct sampled_thread *thread, uint64_t time);

/* From `time` the thread is running, blocked or preempted. Logs the wait that this ends. */
void thread_enter_state(struct tasks *tasks, struct sampled_thread *thread, enum sample_kind state,
                        uint64_t time);

/* Brings the journal up to `time`, for a look at a run that goes on. */
void tasks_write(struct tasks *tasks, uint64_t time);

/* Logs and frees all that is left. */
void tasks_finish(struct tasks *tasks, uint64_t time);

#endif
