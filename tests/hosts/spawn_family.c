// The program starts copies of itself by vfork, posix_spawn and system, and
// also vforks for a command that does not exist.
// build: gcc
// status: 0
// calls: main=16 by_vfork=10 by_spawn=5 by_system=5 child_task=15 show=20
// stack: main;child_task
// stack: main;show
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

static int child_task(const char *code)
{
    return atoi(code);
}

__attribute__((noinline)) static int by_vfork(const char *path)
{
    int status = -1;
    pid_t pid = vfork();
    if (pid == 0) {
        execl(path, path, "11", (char *)NULL);
        _exit(127);
    }
    waitpid(pid, &status, 0);
    return status;
}

static int by_spawn(char *path)
{
    char *args[] = {path, "12", NULL};
    int status = -1;
    pid_t pid;
    if (posix_spawn(&pid, path, NULL, NULL, args, environ) == 0)
        waitpid(pid, &status, 0);
    return status;
}

static int by_system(const char *path)
{
    setenv("SELF", path, 1);
    return system("\"$SELF\" 13");
}

static void show(const char *how, int status)
{
    printf("%s %d\n", how, WIFEXITED(status) ? WEXITSTATUS(status) : -1);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        return child_task(argv[1]);
    for (int round = 0; round < 5; round++) {
        show("vfork", by_vfork(argv[0]));
        show("missing", by_vfork("/nonexistent/command"));
        show("spawn", by_spawn(argv[0]));
        show("system", by_system(argv[0]));
    }
    return 0;
}
