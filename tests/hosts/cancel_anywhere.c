// Threads that only compute are cancelled asynchronously, so mostly inside a hook; others with
// cancellation pending pass many boundaries, none of which may act on it.
// calls: main=1 spinner=50 patient=10 clean_up=50 finished=10
// stack: patient;finished
// stack: spinner;clean_up
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

static sem_t started;
static volatile long spins;
static int cleaned, completed;

__attribute__((noinline)) static void leaf(void)
{
    spins++;
}
static void clean_up(void *unused)
{
    cleaned += !unused;
}
static void finished(void)
{
    completed++;
}

static void *spinner(void *unused)
{
    pthread_cleanup_push(clean_up, NULL);
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    sem_post(&started);
    for (;;)
        leaf();
    pthread_cleanup_pop(0);
    return unused;
}

static void *patient(void *unused)
{
    pthread_cancel(pthread_self());
    for (int i = 0; i < 300000; i++)
        leaf();
    finished();
    return unused;
}

int main(void)
{
    pthread_t thread;
    sem_init(&started, 0, 0);
    for (int i = 0; i < 50; i++) {
        pthread_create(&thread, NULL, spinner, NULL);
        sem_wait(&started);
        usleep(100 * (unsigned)i);
        pthread_cancel(thread);
        pthread_join(thread, NULL);
    }
    for (int i = 0; i < 10; i++) {
        pthread_create(&thread, NULL, patient, NULL);
        pthread_join(thread, NULL);
    }
    printf("cleaned %d completed %d\n", cleaned, completed);
}
