// A position-dependent executable runs OpenMP loops and tasks on a pool of four
// threads that is still alive at exit.
// build: gcc -fopenmp -fno-pie -no-pie
// status: 0
// calls: main=1 sweep=10 collatz=20100 run_tasks=1 summary=1
// stack: main;sweep
// stack: main;summary
#include <stdio.h>

static int collatz(long n)
{
    int steps = 0;
    for (; n != 1; steps++)
        n = n % 2 ? 3 * n + 1 : n / 2;
    return steps;
}

static long sweep(long first)
{
    long total = 0;
#pragma omp parallel for num_threads(4) schedule(dynamic, 16) reduction(+ : total)
    for (long n = first; n < first + 2000; n++)
        total += collatz(n);
    return total;
}

static long run_tasks(void)
{
    long total = 0;
#pragma omp parallel num_threads(4)
#pragma omp single
    for (long n = 1; n <= 100; n++) {
#pragma omp task shared(total)
        {
            int steps = collatz(n * 1001);
#pragma omp atomic
            total += steps;
        }
    }
    return total;
}

static void summary(long loops, long tasks)
{
    printf("loops %ld tasks %ld\n", loops, tasks);
}

int main(void)
{
    long loops = 0;
    for (int i = 0; i < 10; i++)
        loops += sweep(1 + 2000L * i);
    summary(loops, run_tasks());
    return 0;
}
