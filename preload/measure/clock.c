#include "measure/clock.h"
#include "image/modules.h"
#include <string.h>

#define FIRST_BASELINE (100 * MICROSECOND)
#define ANCHOR_LIFE MILLISECOND

bool clock_has_cycles;

/* The C library's own, as the program may have a clock_gettime() that lies or has hooks. */
static int (*libc_clock_gettime)(clockid_t, struct timespec *);
static struct clock first;

uint64_t clock_monotonic(void)
{
    struct timespec time;
    if (!libc_clock_gettime)
        return read_clock(CLOCK_MONOTONIC);
    libc_clock_gettime(CLOCK_MONOTONIC, &time);
    return nanoseconds(time) - (uint64_t)monotonic_shift;
}

/* The tightest of a few tries, since any one may be interrupted. */
static void anchor(struct clock *clock)
{
    uint64_t tightest = UINT64_MAX;
    for (int tries = 0; tries < 3; tries++) {
        uint64_t before = clock_cycles(), time = clock_monotonic(), width = clock_cycles() - before;
        if (width < tightest) {
            tightest = width;
            clock->cycles = clock_has_cycles ? before + width / 2 : time;
            clock->time = time;
        }
    }
}

static int64_t rate_between(const struct clock *from, const struct clock *to)
{
    return (int64_t)scale(to->time - from->time, UINT64_C(1) << CLOCK_RATE_SHIFT, to->cycles - from->cycles);
}

static bool cycles_are_steady(void)
{
#ifdef __x86_64__
    /* The kernel has checked that the TSC agrees between CPUs if it offers it as a clock. */
    char sources[128];
    read_text("/sys/devices/system/clocksource/clocksource0/available_clocksource", sources, sizeof sources);
    return !strncmp(sources, "tsc ", 4) || strstr(sources, " tsc ");
#else
    return true;
#endif
}

void clock_start(void)
{
    libc_clock_gettime = (int (*)(clockid_t, struct timespec *))libc_function("clock_gettime");
    clock_has_cycles = cycles_are_steady();
    anchor(&first);
}

void clock_init(struct clock *clock)
{
    do
        anchor(clock);
    while (!first.rate && clock->time - first.time < FIRST_BASELINE);
    if (!first.rate)
        first.rate = rate_between(&first, clock);
    clock->rate = first.rate;
}

uint64_t clock_settle(struct clock *clock, uint64_t cycles)
{
    uint64_t time = clock_time(clock, cycles);
    if (likely(time - clock->time + MICROSECOND < ANCHOR_LIFE))
        return time;
    struct clock old = *clock;
    anchor(clock);
    /* A rate far from the known one means that the machine was suspended or moved. */
    int64_t rate = rate_between(&old, clock);
    if (rate > old.rate - old.rate / 16 && rate < old.rate + old.rate / 16)
        clock->rate = rate;
    return clock_time(clock, cycles);
}
