// Closes every descriptor above 2, then fills the low numbers with its own pipes.
// After more work each pipe must hold exactly the bytes the program put there.
// build: gcc
// status: 0
// calls: main=1 work=3 step=300000 open_pipes=1 intact=16
// stack: main;intact
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { PIPES = 16 };
static const char token[] = "thirty-two bytes of private data";
static int pipes[PIPES][2];
static unsigned state;

static void step(void)
{
    state = state * 69069u + 1u;
}

static void *work(void *arg)
{
    for (int i = 0; i < 100000; i++)
        step();
    return arg;
}

static int open_pipes(void)
{
    for (int i = 0; i < PIPES; i++)
        if (pipe2(pipes[i], O_NONBLOCK) || write(pipes[i][1], token, sizeof token) != sizeof token)
            return -1;
    return 0;
}

static int intact(const int ends[2])
{
    char data[256];
    return read(ends[0], data, sizeof data) == sizeof token && !memcmp(data, token, sizeof token) &&
           close(ends[0]) == 0 && close(ends[1]) == 0;
}

int main(void)
{
    pthread_t thread;
    int good = 0;
    work(NULL);
    if (close_range(3, ~0u, 0) || open_pipes())
        return 1;
    printf("descriptors %d to %d\n", pipes[0][0], pipes[PIPES - 1][1]);
    work(NULL);
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
    for (int i = 0; i < PIPES; i++)
        good += intact(pipes[i]);
    printf("intact %d state %u\n", good, state);
    return 0;
}
