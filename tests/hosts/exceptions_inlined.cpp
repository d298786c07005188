// clang inlines the thrower into the catcher, and the catcher into its caller; no exit hook tells them apart.
// build: clang++
// calls: main=1 attempt=3000 check=3000 guard=3000 recover=1000 tidy=1000 accept_value=2000
// stack: main;attempt;recover
// stack: main;attempt;accept_value
// stack: main;attempt;guard;tidy
#include <cstdio>

#define INLINED extern "C" inline __attribute__((always_inline))

static long total;

extern "C" __attribute__((noinline)) void recover(int value)
{
    total -= value;
}
extern "C" __attribute__((noinline)) void tidy()
{
    total++;
}
extern "C" __attribute__((noinline)) void accept_value(int value)
{
    total += value;
}

INLINED void check(int value)
{
    if (value % 3 == 0)
        throw value;
}

INLINED void guard(int value)
{
    try {
        check(value);
    } catch (...) {
        tidy();
        throw;
    }
}

INLINED void attempt(int value)
{
    try {
        guard(value);
        accept_value(value);
    } catch (int refused) {
        recover(refused);
    }
}

int main()
{
    for (int value = 0; value < 3000; value++)
        attempt(value);
    std::printf("total %ld\n", total);
}
