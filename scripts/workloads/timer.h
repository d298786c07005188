/* Each workload takes a count, and prints the seconds that its work took. */
#ifndef TIMER_H
#define TIMER_H

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define UNHOOKED static inline __attribute__((no_instrument_function, unused))

UNHOOKED double seconds_on(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

UNHOOKED double seconds(void)
{
    return seconds_on(CLOCK_MONOTONIC);
}

UNHOOKED long count_argument(int argc, char **argv, int index, long fallback)
{
    return argc > index ? strtol(argv[index], NULL, 10) : fallback;
}

#endif
