/* switches COUNT: two threads on one CPU pass a byte back and forth. */
#include "timer.h"
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

static int there[2], back[2];

static void *echo(void *unused)
{
    char byte;

    while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
        ;
    return unused;
}

int main(int argc, char **argv)
{
    long count = count_argument(argc, argv, 1, 50000);
    char byte = 0;
    cpu_set_t one;
    pthread_t thread;

    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof one, &one) || pipe(there) || pipe(back) ||
        pthread_create(&thread, NULL, echo, NULL))
        return 1;

    double start = seconds();

    for (long i = 0; i < count; i++)
        if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
            return 1;
    printf("%.9f\n", seconds() - start);
}
