// Two swapcontext generators yield from different depths to a round-robin scheduler.
// Both finish by returning through uc_link.
// build: gcc
// status: 0
// calls: main=1 schedule=1 squares=1 cubes=1 emit_cube=500 square=500 cube=500 yield=1000 collect=1002
// calls: summary=1
// stack: main;schedule;collect
// stack: squares;square
// stack: cubes;emit_cube;cube
// stack: main;summary
#include <stdio.h>
#include <ucontext.h>

enum { ITEMS = 500 };
static ucontext_t scheduler, tasks[2];
static char stacks[2][64 * 1024];
static long slot, totals[2];

static void yield(int task, long value)
{
    slot = value;
    swapcontext(&tasks[task], &scheduler);
}

static long square(long n)
{
    return n * n;
}
static long cube(long n)
{
    return n * n * n;
}
static void emit_cube(long n)
{
    yield(1, cube(n));
}

static void squares(void)
{
    for (long n = 0; n < ITEMS; n++)
        yield(0, square(n));
}

static void cubes(void)
{
    for (long n = 0; n < ITEMS; n++)
        emit_cube(n);
}

static void collect(int task)
{
    totals[task] += slot;
    slot = 0;
}

static void prepare(int task, void (*body)(void))
{
    getcontext(&tasks[task]);
    tasks[task].uc_stack = (stack_t){.ss_sp = stacks[task], .ss_size = sizeof stacks[task]};
    tasks[task].uc_link = &scheduler;
    makecontext(&tasks[task], body, 0);
}

static void schedule(void)
{
    for (volatile int turn = 0; turn < 2 * (ITEMS + 1); turn++) {
        swapcontext(&scheduler, &tasks[turn % 2]);
        collect(turn % 2);
    }
}

static void summary(void)
{
    printf("squares %ld cubes %ld\n", totals[0], totals[1]);
}

int main(void)
{
    prepare(0, squares);
    prepare(1, cubes);
    schedule();
    summary();
    return 0;
}
