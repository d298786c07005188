// Two functions call each other 300,000 deep, and a new path is taken afterwards.
// calls: main=1 is_even=150001 is_odd=150000 summary=1 show=1
// stack: run;summary;show
#include <pthread.h>
#include <stdio.h>

static int is_odd(int n);
__attribute__((noinline)) static int is_even(int n)
{
    return n == 0 || is_odd(n - 1);
}
__attribute__((noinline)) static int is_odd(int n)
{
    return n != 0 && is_even(n - 1);
}
static void show(int even)
{
    printf("even %d\n", even);
}
static void summary(int even)
{
    show(even);
}
static void *run(void *unused)
{
    return summary(is_even(300000)), unused;
}

int main(void)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 64 << 20);
    return pthread_create(&thread, &attributes, run, NULL) || pthread_join(thread, NULL);
}
