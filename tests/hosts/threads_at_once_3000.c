// 3,000 threads with the smallest stacks are alive together.
// calls: main=1 client=3000 handle=6000
// stack: client;handle
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum { THREADS = 3000 };
static pthread_barrier_t together;
static atomic_int handled;

static void handle(void)
{
    handled++;
}

static void *client(void *unused)
{
    handle();
    pthread_barrier_wait(&together);
    handle();
    return unused;
}

int main(void)
{
    static pthread_t threads[THREADS];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
    pthread_barrier_init(&together, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], &attributes, client, NULL))
            return 1;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    printf("handled %d\n", handled);
}
