/* What each of perf's records means for the threads that we follow. */
#include "common/system.h"
#include "sampling/state.h"
#include <sys/sysmacros.h>

struct mapping_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t start, size, offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
    char path[];
};

struct name_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    char name[];
};

struct task_record {
    struct perf_event_header header;
    uint32_t pid, parent_pid, tid, parent_tid;
};

struct loss_record {
    struct perf_event_header header;
    uint64_t id, count;
};

static void take_mapping(struct sampled_thread *thread, const struct mapping_record *record)
{
    struct mapped_file file = {thread->process->pid,
                               record->start,
                               record->start + record->size,
                               record->inode,
                               makedev(record->major, record->minor),
                               record->path};
    space_map(&thread->process->space, &file, record->offset);
}

static void take_name(struct tasks *tasks, const struct name_record *record, uint64_t time)
{
    struct sampled_thread *thread = record->header.misc & PERF_RECORD_MISC_COMM_EXEC
                                        ? tasks_exec(tasks, (pid_t)record->pid, time)
                                        : tasks_find(tasks, (pid_t)record->tid);
    if (thread)
        snprintf(thread->logged.name, sizeof thread->logged.name, "%s", record->name);
}

static void take_switch(struct sampler *sampler, struct sampled_thread *thread, unsigned how, uint64_t time)
{
    enum sample_kind state = !(how & PERF_RECORD_MISC_SWITCH_OUT)        ? SAMPLE_CPU
                             : how & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? SAMPLE_PREEMPTED
                                                                         : SAMPLE_BLOCKED;
    if (state != SAMPLE_CPU) {
        thread->state = SAMPLE_CPU;
        sampler->pace.switches++;
        sampler->pace.running += excess(time, thread->logged.end);
    }
    thread_enter_state(&sampler->tasks, thread, state, time);
}

static void take_loss(struct sampler *sampler, const struct loss_record *record)
{
    if (feeds_is_news(&sampler->feeds, record->id))
        sampler->has_lost_news = true;
    else
        sampler->pace.lost += record->count;
}

static void take_threads_record(struct sampler *sampler, struct sampled_thread *thread,
                                const struct perf_event_header *record, uint64_t time)
{
    const struct task_record *task = (const void *)record;
    struct raw_sample sample;
    if (record->type == PERF_RECORD_SWITCH)
        return take_switch(sampler, thread, record->misc, time);
    thread->state = SAMPLE_CPU; /* in case we came while it ran */
    if (record->type == PERF_RECORD_MMAP2)
        take_mapping(thread, (const void *)record);
    else if (record->type == PERF_RECORD_FORK)
        tasks_fork(&sampler->tasks, thread, (pid_t)task->pid, (pid_t)task->tid, time);
    else if (record->type == PERF_RECORD_EXIT)
        tasks_exit(&sampler->tasks, thread, time);
    else if (feeds_decode(&sampler->feeds, record, &sample) &&
             pace_admit(&sampler->pace, &sample, thread->new_frames))
        take_sample(sampler, thread, &sample, time);
}

void take_record(void *context, const struct perf_event_header *record, struct record_stamp stamp)
{
    struct sampler *sampler = context;
    if (record->type == PERF_RECORD_LOST)
        return take_loss(sampler, (const void *)record);
    if ((pid_t)stamp.tid <= 0 || (pid_t)stamp.pid <= 0 || (pid_t)stamp.pid == sampler->own_pid)
        return;
    struct sampled_thread *thread = tasks_find(&sampler->tasks, (pid_t)stamp.tid);
    switch (record->type) {
    case PERF_RECORD_COMM:
        return take_name(&sampler->tasks, (const void *)record, stamp.time);
    case PERF_RECORD_MMAP2:
    case PERF_RECORD_FORK:
    case PERF_RECORD_SWITCH:
        thread = thread ?: tasks_meet(&sampler->tasks, (pid_t)stamp.pid, (pid_t)stamp.tid, stamp.time);
        /* fall through */
    case PERF_RECORD_SAMPLE:
    case PERF_RECORD_EXIT:
        if (thread)
            take_threads_record(sampler, thread, record, stamp.time);
        return;
    default:
        return;
    }
}
