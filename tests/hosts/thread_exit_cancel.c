// Threads end by pthread_exit from a nested call, or are cancelled in a blocking read.
// Cleanup handlers and key destructors run in both cases.
// build: gcc
// status: 0
// calls: main=1 quitter=10 give_up=10 reader=10 wait_for_input=10 clean_up=20 drop_key=20
// stack: quitter;give_up
// stack: drop_key
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

static pthread_key_t key;
static sem_t started;
static int input[2], cleaned, dropped;

static void clean_up(void *counter)
{
    ++*(int *)counter;
}
static void drop_key(void *counter)
{
    ++*(int *)counter;
}
static void give_up(void)
{
    pthread_exit("gave up");
}

static void wait_for_input(void)
{
    char byte;
    sem_post(&started);
    if (read(input[0], &byte, 1) < 0)
        puts("read failed");
}

static void *quitter(void *arg)
{
    pthread_setspecific(key, &dropped);
    pthread_cleanup_push(clean_up, &cleaned);
    give_up();
    pthread_cleanup_pop(0);
    return arg;
}

static void *reader(void *arg)
{
    pthread_setspecific(key, &dropped);
    pthread_cleanup_push(clean_up, &cleaned);
    wait_for_input();
    pthread_cleanup_pop(0);
    return arg;
}

int main(void)
{
    if (pipe(input) || sem_init(&started, 0, 0) || pthread_key_create(&key, drop_key))
        return 1;
    for (int round = 0; round < 10; round++) {
        pthread_t thread;
        void *quit, *cancelled;
        pthread_create(&thread, NULL, quitter, NULL);
        pthread_join(thread, &quit);
        pthread_create(&thread, NULL, reader, NULL);
        sem_wait(&started);
        usleep(2000);
        pthread_cancel(thread);
        pthread_join(thread, &cancelled);
        printf("%s, cancelled %d\n", quit ? (char *)quit : "returned", cancelled == PTHREAD_CANCELED);
    }
    printf("cleaned %d dropped %d\n", cleaned, dropped);
    return 0;
}
