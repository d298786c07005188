// Becomes a daemon twice over, closes its descriptors, and execs itself after its ancestors are gone.
// calls: main=2 detach=1 serve=2 step=2000
// stack: main;serve;step
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static unsigned state;

static void step(void)
{
    state = state * 69069u + 1u;
}

static void serve(void)
{
    usleep(50000);
    for (int i = 0; i < 1000; i++)
        step();
    printf("state %u\n", state);
    fflush(stdout);
}

static void detach(void)
{
    if (daemon(0, 1) || fork())
        exit(0);
    closefrom(3);
}

int main(int argc, char **argv)
{
    if (argc == 1)
        detach();
    serve();
    if (argc == 1)
        execl("/proc/self/exe", argv[0], "again", (char *)NULL);
}
