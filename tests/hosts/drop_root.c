// A server gives up root (when it has it) while one thread is running, and then
// starts another thread and a child as the unprivileged user.
// build: gcc
// status: 0
// calls: main=1 early_thread=1 drop_privileges=1 serve=4 step=200000
// stack: main;drop_privileges
#include <grp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_barrier_t gate;
static unsigned state;

static void step(void)
{
    state = state * 69069u + 1u;
}

static void *serve(void *arg)
{
    for (int i = 0; i < 50000; i++)
        step();
    return arg;
}

static void *early_thread(void *arg)
{
    pthread_barrier_wait(&gate);
    pthread_barrier_wait(&gate);
    return serve(arg);
}

static int drop_privileges(void)
{
    umask(077);
    return geteuid() == 0 && (setgroups(0, NULL) || setgid(65534) || setuid(65534));
}

int main(void)
{
    pthread_t thread;
    int status = -1;
    pthread_barrier_init(&gate, NULL, 2);
    pthread_create(&thread, NULL, early_thread, NULL);
    pthread_barrier_wait(&gate);
    if (drop_privileges())
        return 1;
    pthread_barrier_wait(&gate);
    pthread_join(thread, NULL);
    serve(NULL);
    pthread_create(&thread, NULL, serve, NULL);
    pthread_join(thread, NULL);
    if (fork() == 0) {
        serve(NULL);
        exit(0);
    }
    wait(&status);
    printf("root %d child status %d state %u\n", geteuid() == 0, status, state);
    return 0;
}
