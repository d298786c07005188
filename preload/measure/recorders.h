/*
 * Events that leave their records in the tick ring, where hooks notice them. A counter cannot do that
 * itself and be read in user space too, since either needs its own mapping.
 */
#ifndef PMCB_RECORDERS_H
#define PMCB_RECORDERS_H

#include "measure/ticks.h"

/* The layouts of records, which are read through ring_word() since they may wrap. */
struct overflow_record {
    uint64_t header, time, id, count;
    struct counter_times times;
    uint64_t register_abi, ip;
};

struct group_record {
    uint64_t header, time, id, size, counts[];
};

/* These three run aside. The first returns how many joined. */
unsigned recorders_join_group(struct thread *thread, unsigned leader, unsigned part, int leader_fd,
                              int tick_fd);
void recorders_open_others(struct thread *thread, int tick_fd);
void recorders_close(struct thread *thread, unsigned first);

/* NULL if the record is of another kind. */
static inline struct recorder *recorder_of(struct thread *thread, const struct tick_record *record)
{
    for (unsigned i = 0; record->kind == TICK_RECORDED && i < thread->counters.recorder_count; i++)
        if (thread->counters.recorders[i].file.id == record->id)
            return &thread->counters.recorders[i];
    return NULL;
}

/* The period of a group's timer. */
static inline uint64_t recorders_period(const struct thread *thread)
{
    /* A tick is dear in a virtual machine. The fraction keeps the two timers out of step. */
    return thread->meter.ticks.period * 271 / 100;
}

/* Adds what each member of a recorder's group has counted since its record at `position`. */
void recorder_add_counts_since(const struct thread *thread, const struct recorder *recorder,
                               uint64_t position, uint64_t counts[MAX_EVENTS]);

#endif
