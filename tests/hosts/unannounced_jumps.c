// Jumps that no library call gives away, out of frames that alloca has resized.
// calls: main=1 attempt=2000 descend=8000 bail=2000 report=2000 fine=2000
// stack: main;attempt;report
// stack: main;attempt;descend;fine
#include <stdio.h>

static void *landing[5];
static long total;

__attribute__((noinline)) static void bail(void)
{
    __builtin_longjmp(landing, 1);
}
static void fine(volatile char *room)
{
    room[0] = 1;
}

__attribute__((noinline)) static void descend(int depth, int size)
{
    volatile char *room = __builtin_alloca(size);
    if (depth == 0) {
        fine(room);
        bail();
    }
    descend(depth - 1, size);
    total += room[0];
}

__attribute__((noinline)) static void report(int value)
{
    char text[2048];
    total += snprintf(text, sizeof text, "%d", value);
}

__attribute__((noinline)) static void attempt(int value)
{
    if (__builtin_setjmp(landing) == 0)
        descend(3, 1 + value % 200);
    report(value);
}

int main(void)
{
    for (int i = 0; i < 2000; i++)
        attempt(i);
    printf("total %ld\n", total);
}
