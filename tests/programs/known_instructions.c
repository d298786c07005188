/* known_instructions CALLS: retires known numbers of instructions on a real or an emulated PMU. */
#include <stdlib.h>

#define FUNCTION __attribute__((noipa))

static inline __attribute__((always_inline, no_instrument_function)) void retire(unsigned long count)
{
    count /= 2;
#ifdef __aarch64__
    __asm__ volatile("1: subs %0, %0, #1\n b.ne 1b" : "+r"(count) : : "cc");
#else
    __asm__ volatile("1: dec %0\n jnz 1b" : "+r"(count) : : "cc");
#endif
}

FUNCTION void empty(void)
{
    __asm__ volatile("");
}

FUNCTION void thousand(void)
{
    retire(1000);
}

FUNCTION void ten_million(void)
{
    retire(10000000);
}

int main(int argc, char **argv)
{
    int calls = argc > 1 ? atoi(argv[1]) : 0;

    for (int i = 0; i < calls; i++) {
        empty();
        thousand();
        if (i == calls / 2)
            ten_million();
    }
}
