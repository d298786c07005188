// One process replaces itself five times, through five members of the exec family.
// Each generation first tries an exec that fails and then carries on.
// build: gcc
// status: 42
// calls: main=6 try_missing=6 work=6 step=6000 replace=5
// stack: main;work;step
// stack: main;replace
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static unsigned step(unsigned state)
{
    return state * 69069u + 1u;
}

static unsigned work(unsigned state)
{
    for (int i = 0; i < 1000; i++)
        state = step(state);
    return state;
}

static int try_missing(void)
{
    execl("/nonexistent/command", "command", (char *)NULL);
    return errno == ENOENT;
}

static void replace(char *self, int generation)
{
    char next[] = {(char)('1' + generation), 0};
    char *args[] = {self, next, NULL};
    fflush(stdout);
    switch (generation) {
    case 0:
        execv(self, args);
        break;
    case 1:
        execl(self, self, next, (char *)NULL);
        break;
    case 2:
        execve("/proc/self/exe", args, environ);
        break;
    case 3:
        execvp(self, args);
        break;
    case 4:
        fexecve(open(self, O_RDONLY | O_CLOEXEC), args, environ);
        break;
    }
}

int main(int argc, char **argv)
{
    int generation = argc > 1 ? atoi(argv[1]) : 0;
    int missing = try_missing();
    printf("generation %d ENOENT %d value %u\n", generation, missing, work(generation));
    if (generation == 5)
        return 42;
    replace(argv[0], generation);
    return 1;
}
