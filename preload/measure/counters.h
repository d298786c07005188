/* Opening and reading a thread's perf events. */
#ifndef PMCB_COUNTERS_H
#define PMCB_COUNTERS_H

#include "state/process.h"

/* All but counters_read() run aside. */

/* Drops the events that this machine or user cannot count, and finds the faster way to read the rest. */
void counters_choose(void);

void counters_open(struct thread *thread);
void counters_close_descriptors(struct thread *thread);
void counter_reopen(struct thread *thread, void *index);

void counters_read(struct thread *thread, uint64_t counts[MAX_EVENTS]);
void counters_read_usage(struct thread *thread, uint64_t counts[MAX_EVENTS]);

/* Copies the enabled and running times to the lane. */
void counters_note_times(struct thread *thread);

/* Takes over `fd`. */
bool event_file_keep(struct event_file *file, int fd);
bool event_file_is_ours(const struct event_file *file);
void event_file_close(struct event_file *file);

/* Maps `data_bytes` of ring at `place`, or less if locked memory is short (rings.c). */
bool ring_map(struct thread *thread, counter_page *place, int fd, size_t data_bytes, int protection);
void rings_reset(struct thread *thread);

/* Tracepoints as triggers (tracepoints.c). These two run aside. */
void tracepoints_open_leader(struct thread *thread);
void tracepoints_open(struct thread *thread, int tick_fd);

/* Takes the counts from the record at `position` in the tick ring, and returns its trigger. */
uint32_t tracepoint_decode(struct thread *thread, uint64_t position, struct reading *reading);

/* Both kinds of ring stamp their records with the timeline's clock. */
void attr_use_monotonic(struct perf_event_attr *attr);

static inline uint64_t ring_word(counter_page *ring, uint64_t position)
{
    const uint8_t *data = (const uint8_t *)ring + ring->data_offset;
    return *(const volatile uint64_t *)(data + (position & (ring->data_size - 1)));
}

static inline uint64_t ring_head(counter_page *ring)
{
    return __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
}

static inline void ring_set_tail(counter_page *ring, uint64_t position)
{
    __atomic_store_n((__u64 *)&ring->data_tail, position, __ATOMIC_RELEASE);
}

#endif
