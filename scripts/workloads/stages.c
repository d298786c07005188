/* A pipeline of equal stages. Built with -DSLOWER=1.2, one of them does 20% more work in each call. */
#include <stdlib.h>

#ifndef SLOWER
#define SLOWER 1
#endif

enum { STEPS = 20000 };

#define STAGE(name, steps)                                        \
    __attribute__((noinline)) unsigned long name(unsigned long x) \
    {                                                             \
        for (long i = 0; i < (long)(steps); i++) {                \
            x = x * 6364136223846793005 + __LINE__;               \
            __asm__ volatile("" : "+r"(x));                       \
        }                                                         \
        return x;                                                 \
    }

STAGE(decode, STEPS)
STAGE(parse, STEPS)
STAGE(check, (SLOWER)*STEPS)
STAGE(fold, STEPS)
STAGE(encode, STEPS)

int main(int argc, char **argv)
{
    unsigned long x = 1;
    for (long round = argc > 1 ? strtol(argv[1], NULL, 10) : 1000; round > 0; round--)
        x = encode(fold(check(parse(decode(x)))));
    return x == 0;
}
