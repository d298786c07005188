// Leaves itself 96 MiB of address space, no locked memory and no file size, and then uses most of the space.
// calls: main=1 work=5 step=500000 fill=1
// stack: work;step
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>

static _Thread_local unsigned state;

static void step(void)
{
    state = state * 69069u + 1u;
}

static void *work(void *unused)
{
    for (int i = 0; i < 100000; i++)
        step();
    return unused;
}

static int fill(void)
{
    return mmap(NULL, 64 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
}

int main(void)
{
    pthread_attr_t attributes;
    pthread_t threads[5];
    setrlimit(RLIMIT_AS, &(struct rlimit){96 << 20, 96 << 20});
    setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0});
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 << 10);
    for (int i = 0; i < 5; i++)
        if (pthread_create(&threads[i], &attributes, work, NULL))
            return 1;
    for (int i = 0; i < 5; i++)
        pthread_join(threads[i], NULL);
    printf("room left %d\n", fill());
}
