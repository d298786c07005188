// Starts 5,000 short threads, ten at a time, and can still open a file afterwards.
// build: gcc
// status: 0
// calls: main=1 run_batch=500 job=5000 digit_sum=5000
// stack: job;digit_sum
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static intptr_t digit_sum(intptr_t n)
{
    intptr_t sum = 0;
    for (; n > 0; n /= 10)
        sum += n % 10;
    return sum;
}

static void *job(void *number)
{
    return (void *)digit_sum((intptr_t)number);
}

static long run_batch(intptr_t first)
{
    pthread_t threads[10];
    long sum = 0;
    for (int i = 0; i < 10; i++)
        if (pthread_create(&threads[i], NULL, job, (void *)(first + i)))
            exit(1);
    for (int i = 0; i < 10; i++) {
        void *result;
        pthread_join(threads[i], &result);
        sum += (intptr_t)result;
    }
    return sum;
}

int main(void)
{
    long total = 0;
    for (int first = 0; first < 5000; first += 10)
        total += run_batch(first);
    printf("total %ld can open %d\n", total, open("/dev/null", O_RDONLY) >= 0);
    return 0;
}
