/* Rank r calls work() r + 1 times in each round, so the lower ranks wait for the highest. */
#include <mpi.h>
#include <stdio.h>
#include <time.h>

enum { ROUNDS = 5, WORK_NS = 4000000 };

__attribute__((no_instrument_function)) static long cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

__attribute__((noinline)) static void work(void)
{
    for (long end = cpu_ns() + WORK_NS; cpu_ns() < end;)
        for (volatile int i = 0; i < 10000; i++)
            continue;
}

int main(int argc, char **argv)
{
    int rank, sum = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i <= rank; i++)
            work();
        MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
    if (rank == 0)
        printf("sum %d\n", sum);
    return MPI_Finalize();
}
