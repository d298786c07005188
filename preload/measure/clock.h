/* CLOCK_MONOTONIC at the price of a bare cycle-counter read, by extrapolating from a recent anchor. */
#ifndef PMCB_CLOCK_H
#define PMCB_CLOCK_H

#include "common/counter_page.h"
#include "common/system.h"
#include "state/meter.h"

enum { CLOCK_RATE_SHIFT = 32 };

extern bool clock_has_cycles __attribute__((visibility("hidden")));

uint64_t clock_monotonic(void);

static inline uint64_t clock_cycles(void)
{
    return likely(clock_has_cycles) ? read_cycle_clock() : clock_monotonic();
}

static inline uint64_t clock_time(const struct clock *clock, uint64_t cycles)
{
    return clock->time +
           (uint64_t)((__int128)(int64_t)(cycles - clock->cycles) * clock->rate >> CLOCK_RATE_SHIFT);
}

static inline uint64_t clock_now(const struct clock *clock)
{
    return clock_time(clock, clock_cycles());
}

/* Once the modules are known. The rate is timed from here to the first clock_init(). */
void clock_start(void);

void clock_init(struct clock *clock);

/* As clock_time(), with a new anchor if the old one is too far away to be trusted. */
uint64_t clock_settle(struct clock *clock, uint64_t cycles);

#endif
