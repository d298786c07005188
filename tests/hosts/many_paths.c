// Two mutually recursive functions search a binary tree of choices, so each of
// about a million calls has a call path of its own.
// build: gcc
// status: 0
// calls: main=1 take=524287 skip=524287 summary=1
// stack: main;summary
#include <stdio.h>

enum { ITEMS = 19, TARGET = 95 };

static long skip(int item, int sum);

static long take(int item, int sum)
{
    sum += item;
    return item == ITEMS ? sum == TARGET : take(item + 1, sum) + skip(item + 1, sum);
}

static long skip(int item, int sum)
{
    return item == ITEMS ? sum == TARGET : take(item + 1, sum) + skip(item + 1, sum);
}

static void summary(long ways)
{
    printf("%ld subsets of 1..%d sum to %d\n", ways, ITEMS, TARGET);
}

int main(void)
{
    summary(take(1, 0) + skip(1, 0));
    return 0;
}
