/*
 * The program that `pmcb doctor --verify` carries, with and without hooks. It repeats one round for a
 * tenth of a second on the CPU, or half a second in all, and prints how often. known_loops.h says what a
 * round costs.
 */
#include "../../collector/doctor/known_loops.h"
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* Each is visible outside and has a side effect, so that no compiler clones or drops it. */
#define FUNCTION __attribute__((noinline))

static inline __attribute__((always_inline, no_instrument_function)) void retire(unsigned long instructions)
{
    unsigned long turns = instructions / INSTRUCTIONS_IN_TURN;
#ifdef __aarch64__
    __asm__ volatile("1: nop\n nop\n subs %0, %0, #1\n b.ne 1b" : "+r"(turns) : : "cc");
#else
    __asm__ volatile("1: nop\n nop\n dec %0\n jnz 1b" : "+r"(turns) : : "cc");
#endif
}

static __attribute__((no_instrument_function)) double seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

FUNCTION void empty(void)
{
    __asm__ volatile("");
}

FUNCTION void short_loop(void)
{
    retire(SHORT_LOOP_INSTRUCTIONS);
}

FUNCTION void long_loop(void)
{
    retire(LONG_LOOP_INSTRUCTIONS);
}

FUNCTION void touch_pages(volatile char *pages, size_t page_size)
{
    for (size_t i = 0; i < TOUCHED_PAGES; i++)
        pages[i * page_size] = 1;
}

int main(void)
{
    size_t page_size = (size_t)sysconf(_SC_PAGESIZE), size = TOUCHED_PAGES * page_size;
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return 1;
    madvise(pages, size, MADV_NOHUGEPAGE);

    long rounds = 0;
    for (double cpu = seconds(CLOCK_THREAD_CPUTIME_ID), wall = seconds(CLOCK_MONOTONIC);
         seconds(CLOCK_THREAD_CPUTIME_ID) < cpu + 0.1 && (!rounds || seconds(CLOCK_MONOTONIC) < wall + 0.5);
         rounds++) {
        for (int i = 0; i < SHORT_CALLS; i++) {
            empty();
            short_loop();
        }
        long_loop();
        touch_pages(pages, page_size);
        madvise(pages, size, MADV_DONTNEED);
    }
    printf("%ld\n", rounds);
}
