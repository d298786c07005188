/* leaf COUNT: calls one tiny function. */
#include "timer.h"

int leaf(int x);

__attribute__((noinline)) int leaf(int x)
{
    __asm__ volatile("");
    return x + 1;
}

int main(int argc, char **argv)
{
    long count = count_argument(argc, argv, 1, 1000000);
    double start = seconds();

    for (long i = 0; i < count; i++)
        leaf((int)i);
    printf("%.9f\n", seconds() - start);
}
