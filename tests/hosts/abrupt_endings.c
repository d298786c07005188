// Four children do some work and end by _exit, abort, SIGSEGV and SIGKILL.
// The parent reports how each ended and then aborts.
// build: gcc
// status: 134
// calls: main=1 work=5 step=5000 finish=5 describe=4
// stack: main;work;step
// stack: main;finish
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum ending { EXIT, ABORT, FAULT, KILL };
static volatile unsigned state;

static void step(void)
{
    state = state * 69069u + 1u;
}

static void work(void)
{
    for (int i = 0; i < 1000; i++)
        step();
}

static void finish(enum ending how)
{
    if (how == ABORT)
        abort();
    if (how == FAULT)
        *(volatile char *)mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
    if (how == KILL)
        raise(SIGKILL);
    _exit(3);
}

static void describe(int status)
{
    if (WIFSIGNALED(status))
        printf("signal %d\n", WTERMSIG(status));
    else
        printf("exit %d\n", WEXITSTATUS(status));
    fflush(stdout);
}

int main(void)
{
    for (enum ending how = EXIT; how <= KILL; how++) {
        int status = 0;
        if (fork() == 0) {
            work();
            finish(how);
        }
        wait(&status);
        describe(status);
    }
    work();
    finish(ABORT);
}
