// Children that no atfork handler hears of: _Fork, a bare clone system call, and clone() on a stack of its
// own.
// calls: main=1 start=3 work=4 step=4000 cloned=1
// stack: main;start
#define _GNU_SOURCE
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static unsigned state;

static void step(void)
{
    state = state * 69069u + 1u;
}

static int work(void)
{
    for (int i = 0; i < 1000; i++)
        step();
    return (int)(state >> 26);
}

static int cloned(void *unused)
{
    return work() + !!unused;
}

static long start(int how)
{
    static char stack[64 << 10];
    if (how == 2)
        return clone(cloned, stack + sizeof stack, SIGCHLD, NULL);
    return how ? _Fork() : syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
}

int main(void)
{
    for (int how = 0; how < 3; how++) {
        int status = 0;
        if (start(how) == 0)
            _exit(work());
        wait(&status);
        printf("status %d\n", status);
    }
    printf("parent %d\n", work());
}
