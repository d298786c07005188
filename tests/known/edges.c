// Where estimators go wrong: threads shorter than a tick, a loop with a round period,
// a sleep behind a flood of faults, and a last function that never returns.
// env: PMCB_CALLS=none
#include "known.h"

static long brief_ns, left_ns, right_ns, flood_ns, flood_cpu;

FUNCTION void *brief(void *unused)
{
    return brief_ns += spin(150 * US), unused;
}
FUNCTION void left(long until)
{
    left_ns += spin(until - now());
}
FUNCTION void right(long until)
{
    right_ns += spin(until - now());
}

FUNCTION void flood(void)
{
    long start = now(), cpu = cpu_now();
    volatile char *pages = fresh_pages(20000);
    fault(&pages, 20000);
    nap(200 * MS);
    flood_ns = now() - start;
    flood_cpu = cpu_now() - cpu;
}

FUNCTION void last(void)
{
    long cpu = cpu_now();
    expect("self", "last", "wall", spin(200 * MS), "10%");
    expect("self", "last", "cpu", cpu_now() - cpu, "15%");
    exit(0);
}

int main(void)
{
    for (int i = 0; i < 1000; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, brief, NULL);
        pthread_join(thread, NULL);
    }
    for (long at = now(), end = at + 500 * MS; at < end; at += 250 * US) {
        left(at + 125 * US);
        right(at + 250 * US);
    }
    flood();
    expect("self", "brief", "wall", brief_ns, "20%");
    expect("self", "left", "wall", left_ns, "20%");
    expect("self", "right", "wall", right_ns, "20%");
    expect("self", "flood", "wall", flood_ns, "10%");
    expect("self", "flood", "cpu", flood_cpu, "20000000");
    last();
}
