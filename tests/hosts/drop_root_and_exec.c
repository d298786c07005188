// Gives up root, if it has it, and then replaces itself, so the new program cannot open what the old one
// made.
// calls: main=2 work=2 step=2000
// stack: main;work;step
#include <stdio.h>
#include <unistd.h>

static unsigned state;

static void step(void)
{
    state = state * 69069u + 1u;
}

static void work(void)
{
    for (int i = 0; i < 1000; i++)
        step();
}

int main(int argc, char **argv)
{
    work();
    if (argc > 1)
        return printf("state %u\n", state) < 0;
    if (geteuid() == 0 && (setgid(65534) || setuid(65534)))
        return 1;
    execl("/proc/self/exe", argv[0], "again", (char *)NULL);
    return 1;
}
