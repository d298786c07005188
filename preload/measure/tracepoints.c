/*
 * Tracepoints as triggers. A trigger stands alone, so that it fires whatever is on the PMU. Each group of
 * counters has a copy of it, so the kernel leaves the counts at that moment in the tick ring as well.
 */
#include "measure/recorders.h"

/* The kernel writes the records of one hit in any order, and within this time. */
#define ONE_HIT (50 * MICROSECOND)

static uint64_t distance(uint64_t a, uint64_t b)
{
    return excess(a, b) + excess(b, a);
}

/* The record that a group wrote nearest to `time`, if it was on the PMU then. */
static const struct recorder *find_counts(struct thread *thread, unsigned leader, uint64_t time,
                                          uint64_t *found)
{
    counter_page *ring = tick_ring(thread);
    const struct recorder *nearest = NULL;
    uint64_t head = ring_head(ring), shortest = ONE_HIT;
    struct tick_record record = {0};
    for (uint64_t position = ring->data_tail; position < head && record.time < time + shortest;
         position += record.size) {
        record = tick_record_at(ring, position);
        const struct recorder *recorder = recorder_of(thread, &record);
        if (recorder && recorder->kind == RECORDS_AT_HIT && recorder->index == leader &&
            distance(record.time, time) < shortest) {
            shortest = distance(record.time, time);
            nearest = recorder;
            *found = position;
        }
    }
    return nearest;
}

/* Takes `reading` back to `time`. A group that wrote nothing then was off the PMU, or has no recorder. */
static void rewind_reading(struct thread *thread, struct reading *reading, uint64_t time)
{
    uint64_t later[MAX_EVENTS] = {0}, start = thread->lane->time, position;
    unsigned watched = 0, recorded = 0;
    for (unsigned i = 0; i < thread->counters.recorder_count; i++)
        if (thread->counters.recorders[i].kind == RECORDS_AT_HIT)
            watched |= counter_choices.members[thread->counters.recorders[i].index];
    for (unsigned leader = 0; leader < process.events.count; leader++) {
        const struct recorder *recorder =
            counter_choices.members[leader] ? find_counts(thread, leader, time, &position) : NULL;
        if (recorder) {
            recorder_add_counts_since(thread, recorder, position, later);
            recorded |= counter_choices.members[leader];
        }
    }
    for (unsigned i = 0; i < process.events.count; i++) {
        uint64_t whole = reading->counts[i] - thread->meter.last.counts[i];
        bool was_off = watched >> i & 1 && !(recorded >> i & 1);
        thread->counters.each[i].share = was_off ? 0 : WHOLE_SHARE;
        reading->counts[i] -= was_off             ? whole
                              : recorded >> i & 1 ? least(later[i], whole)
                                                  : scale(whole, reading->time - time, reading->time - start);
    }
    reading->time = time;
}

uint32_t ticks_find_tracepoint(struct thread *thread, struct reading *now, uint64_t *position)
{
    counter_page *ring = tick_ring(thread);
    uint64_t head = ring_head(ring);
    for (*position = most(*position, ring->data_tail); *position < head;) {
        struct tick_record record = tick_record_at(ring, *position);
        if (record.time > now->time)
            break;
        *position += record.size;
        const struct recorder *recorder = recorder_of(thread, &record);
        if (recorder && recorder->kind == RECORDS_TRIGGER && record.time >= thread->lane->time) {
            rewind_reading(thread, now, record.time);
            return UINT32_C(1) << recorder->index;
        }
    }
    return 0;
}
