// errno, the rounding mode, floating-point exception flags and floating-point
// results survive calls, on the main thread and on a fresh one.
// build: gcc -frounding-math -lm
// status: 0
// calls: main=1 check=2 fail_with=200000 halve=200000 widen=200000
#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <stdio.h>

struct pair {
    double low, high;
};

__attribute__((noinline)) static int fail_with(int code)
{
    errno = code;
    return -1;
}

__attribute__((noinline)) static struct pair halve(double low, double high)
{
    return (struct pair){low / 2, high / 2};
}

__attribute__((noinline)) static long double widen(float value)
{
    return (long double)value * 4;
}

static void *check(void *name)
{
    int errno_at_entry = errno, wrong_errno = 0, wrong_value = 0;
    fesetround(FE_UPWARD);
    feclearexcept(FE_ALL_EXCEPT);
    for (int i = 0; i < 100000; i++) {
        int code = 1 + i % 100;
        fail_with(code);
        struct pair half = halve(2.0 * i, 4.0 * i);
        wrong_value += half.low != i || half.high != 2.0 * i || widen((float)i) != 4.0L * i;
        wrong_errno += *(volatile int *)&errno != code;
    }
    int flags = fetestexcept(FE_ALL_EXCEPT);
    volatile double one = 1, three = 3;
    printf("%s: errno at entry %d, wrong errno %d, wrong values %d, flags %d, third %a\n", (char *)name,
           errno_at_entry, wrong_errno, wrong_value, flags, one / three);
    return NULL;
}

int main(void)
{
    pthread_t thread;
    check("main");
    pthread_create(&thread, NULL, check, "thread");
    return pthread_join(thread, NULL);
}
