/*
 * The program that `pmcb doctor --verify` carries, with and without hooks. It repeats one round for a
 * tenth of a second on the CPU, and prints how often. known_loops.h says what a round costs.
 */
#include "known_loops.h"
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* Visible outside and with a side effect, so that no compiler merges, clones or drops one. */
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
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 10; rounds++) {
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
