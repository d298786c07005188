// A timer signal, re-armed by its handler every 20 microseconds, interrupts a
// loop of very short calls exactly 10,000 times.
// build: gcc
// status: 0
// calls: main=1 on_tick=10000 count_tick=10000 arm=10000 mix=300000 summary=1
// stack: main;summary
#include <signal.h>
#include <stdio.h>
#include <time.h>

enum { TICKS = 10000 };
static timer_t timer;
static volatile sig_atomic_t ticks;
static volatile unsigned idle_rounds;

static void arm(void)
{
    struct itimerspec once = {.it_value.tv_nsec = 20000};
    timer_settime(timer, 0, &once, NULL);
}

static void count_tick(void)
{
    ticks++;
}

static void on_tick(int signo)
{
    (void)signo;
    count_tick();
    if (ticks < TICKS)
        arm();
}

static unsigned mix(unsigned hash, unsigned value)
{
    return (hash ^ value) * 16777619u;
}

static void idle(void)
{
    for (int i = 0; i < 100; i++)
        idle_rounds++;
}

static void summary(unsigned hash)
{
    printf("ticks %d hash %08x\n", (int)ticks, hash);
}

int main(void)
{
    struct sigaction action = {.sa_handler = on_tick, .sa_flags = SA_RESTART};
    unsigned hash = 1;
    if (sigaction(SIGALRM, &action, NULL) || timer_create(CLOCK_MONOTONIC, NULL, &timer))
        return 1;
    arm();
    for (unsigned i = 0; i < 300000; i++)
        hash = mix(hash, i);
    while (ticks < TICKS)
        idle();
    summary(hash);
    return 0;
}
