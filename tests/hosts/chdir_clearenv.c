// Moves into an empty directory and clears the environment, then uses a thread
// and a child. The directory stays empty and a command sees only the variable set for it.
// build: gcc
// status: 0
// calls: main=1 work=2 step=2000 show_environment=1
// stack: main;show_environment
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static unsigned state;

static void step(void)
{
    state = state * 69069u + 1u;
}

static void *work(void *arg)
{
    for (int i = 0; i < 1000; i++)
        step();
    return arg;
}

static void show_environment(void)
{
    setenv("ONLY", "this", 1);
    fflush(stdout);
    if (fork() == 0) {
        execl("/usr/bin/env", "env", (char *)NULL);
        _exit(127);
    }
    wait(NULL);
}

int main(void)
{
    char directory[] = "/tmp/empty.XXXXXX";
    pthread_t thread;
    if (!mkdtemp(directory) || chdir(directory) || clearenv())
        return 1;
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
    if (fork() == 0) {
        work(NULL);
        exit(0);
    }
    wait(NULL);
    show_environment();
    printf("state %u directory was empty %d\n", state, rmdir(directory) == 0);
    return 0;
}
