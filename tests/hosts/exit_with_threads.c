// Calls exit from a nested function while two threads are busy and two are blocked.
// A slow atexit handler keeps the busy threads running during shutdown.
// build: gcc
// status: 5
// calls: main=1 worker=4 prepare=4000 quit=1 flush_log=1
// stack: worker;prepare
// stack: main;quit;flush_log
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_barrier_t ready;
static atomic_int prepared;

static void prepare(void)
{
    prepared++;
}

static void spin(void)
{
    for (volatile int i = 0; i < 100; i++)
        continue;
}

static void *worker(void *busy)
{
    for (int i = 0; i < 1000; i++)
        prepare();
    pthread_barrier_wait(&ready);
    while (busy)
        spin();
    pause();
    return NULL;
}

static void flush_log(void)
{
    usleep(20000);
    printf("prepared %d\n", prepared);
}

static void quit(void)
{
    exit(5);
}

int main(void)
{
    pthread_t thread;
    atexit(flush_log);
    pthread_barrier_init(&ready, NULL, 5);
    for (int i = 0; i < 4; i++)
        if (pthread_create(&thread, NULL, worker, i % 2 ? &ready : NULL))
            return 1;
    pthread_barrier_wait(&ready);
    quit();
}
