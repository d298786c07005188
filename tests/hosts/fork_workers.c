// Four forked workers compute alongside their parent and return through main.
// The parent reaps with waitpid(-1) until ECHILD and meets only its own children.
// build: gcc
// status: 0
// calls: main=1 start_worker=4 work=6 step=120000 reap_all=1
// stack: main;work;step
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static unsigned step(unsigned state)
{
    return state * 1103515245u + 12345u;
}

static int work(unsigned state)
{
    for (int i = 0; i < 20000; i++)
        state = step(state);
    return state >> 26;
}

static pid_t start_worker(void)
{
    return fork();
}

static void reap_all(void)
{
    int status, reaped = 0, codes = 0;
    while (waitpid(-1, &status, __WALL) > 0) {
        reaped++;
        codes += WIFEXITED(status) ? WEXITSTATUS(status) : 1000;
    }
    int no_more = errno == ECHILD;
    printf("reaped %d codes %d ECHILD %d\n", reaped, codes, no_more);
}

int main(void)
{
    int before = work(100);
    for (int id = 0; id < 4; id++) {
        pid_t pid = start_worker();
        if (pid < 0)
            return 1;
        if (pid == 0)
            return work(id);
    }
    printf("parent %d %d\n", before, work(200));
    reap_all();
    return 0;
}
