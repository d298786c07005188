// Keeps 300 threads alive under RLIMIT_NOFILE=256 and opens 240 files meanwhile.
// build: gcc
// status: 0
// calls: main=1 client=300 handle=6000 open_files=1
// stack: client;handle
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>

enum { THREADS = 300, FILES = 240 };
static pthread_barrier_t all_started, files_open;
static atomic_int handled;

static void handle(void)
{
    handled++;
}

static void *client(void *arg)
{
    for (int i = 0; i < 10; i++)
        handle();
    pthread_barrier_wait(&all_started);
    pthread_barrier_wait(&files_open);
    for (int i = 0; i < 10; i++)
        handle();
    return arg;
}

static int open_files(void)
{
    int opened = 0;
    while (opened < FILES && open("/dev/null", O_RDONLY) >= 0)
        opened++;
    return opened;
}

int main(void)
{
    struct rlimit limit = {256, 256};
    pthread_t threads[THREADS];
    if (setrlimit(RLIMIT_NOFILE, &limit))
        return 1;
    pthread_barrier_init(&all_started, NULL, THREADS + 1);
    pthread_barrier_init(&files_open, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, client, NULL))
            return 2;
    pthread_barrier_wait(&all_started);
    printf("opened %d files\n", open_files());
    pthread_barrier_wait(&files_open);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    printf("handled %d\n", handled);
    return 0;
}
