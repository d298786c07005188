// Threads with 16 KiB stacks, each using a 4 KiB local buffer from its first frame on.
// build: gcc
// status: 0
// calls: main=1 worker=8 fill=8 pattern=32768
// stack: worker;fill
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>

static unsigned char pattern(int index, intptr_t seed)
{
    return (unsigned char)(index * seed >> 3);
}

__attribute__((noinline)) static void fill(volatile unsigned char *buffer, int size, intptr_t seed)
{
    for (int i = 0; i < size; i++)
        buffer[i] = pattern(i, seed);
}

static void *worker(void *seed)
{
    volatile unsigned char buffer[4096];
    intptr_t sum = 0;
    fill(buffer, sizeof buffer, (intptr_t)seed);
    for (unsigned i = 0; i < sizeof buffer; i++)
        sum += buffer[i] ^ (i & 0xff);
    return (void *)sum;
}

int main(void)
{
    pthread_attr_t attr;
    pthread_attr_init(&attr);
    if (pthread_attr_setstacksize(&attr, 16 * 1024))
        return 1;
    for (intptr_t seed = 1; seed <= 8; seed++) {
        pthread_t thread;
        void *sum = NULL;
        int error = pthread_create(&thread, &attr, worker, (void *)seed);
        if (!error)
            pthread_join(thread, &sum);
        printf("error %d sum %ld\n", error, (long)(intptr_t)sum);
    }
    return 0;
}
