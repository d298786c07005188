// A program with no signal handlers alternates computing with timed waits while
// another thread computes. Every wait runs to its timeout.
// build: gcc
// status: 0
// calls: main=1 background=1 wait_once=100 interrupted=100
// stack: main;wait_once;interrupted
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <time.h>

static atomic_int stop;
static int epoll_fd;

static void crunch(void)
{
    for (volatile int i = 0; i < 100000; i++)
        continue;
}

static void *background(void *arg)
{
    while (!stop)
        crunch();
    return arg;
}

static int interrupted(int result)
{
    return result > 0 || (result < 0 && errno != EAGAIN);
}

static int wait_once(int kind)
{
    struct timespec span = {0, 4000000};
    struct timeval interval = {0, 4000};
    struct epoll_event event;
    sigset_t every;
    sigfillset(&every);
    switch (kind) {
    case 0:
        return interrupted(nanosleep(&span, NULL));
    case 1:
        return interrupted(poll(NULL, 0, 4));
    case 2:
        return interrupted(select(0, NULL, NULL, NULL, &interval));
    case 3:
        return interrupted(epoll_wait(epoll_fd, &event, 1, 4));
    default:
        return interrupted(sigtimedwait(&every, NULL, &span));
    }
}

int main(void)
{
    static const char *const names[] = {"nanosleep", "poll", "select", "epoll_wait", "sigtimedwait"};
    pthread_t thread;
    epoll_fd = epoll_create1(0);
    pthread_create(&thread, NULL, background, NULL);
    for (int kind = 0; kind < 5; kind++) {
        int early = 0;
        for (int i = 0; i < 20; i++) {
            crunch();
            early += wait_once(kind);
        }
        printf("%s ended early %d times\n", names[kind], early);
    }
    stop = 1;
    return pthread_join(thread, NULL);
}
