/* hot_functions [kill]: tiny functions run ROUNDS times each in the main thread, another, and a child. */
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef ROUNDS
#define ROUNDS 300000
#endif

#ifdef __clang__
#define FUNCTION __attribute__((noinline))
#else
#define FUNCTION __attribute__((noipa))
#endif

static volatile int sink;

FUNCTION void tiny(int x)
{
    sink = x;
}

FUNCTION void jumped_to(int x)
{
    sink = x - 2;
}

FUNCTION void jumps(int x)
{
    sink = x;
    jumped_to(x + 1);
}

/* Its outermost calls are still open when it is demoted. */
FUNCTION void fib(int n)
{
    if (n > 1 && ROUNDS > 1) {
        fib(n - 1);
        fib(n - 2);
    }
    sink = n;
}

FUNCTION void rare(void)
{
    sink = 0;
}

FUNCTION void *work(void *unused)
{
    for (int i = 0; i < ROUNDS; i++) {
        tiny(i);
        jumps(i);
    }
    return unused;
}

int main(int count, char **words)
{
    pthread_t thread;
    (void)words;
    work(NULL);
    if (fork() == 0)
        _exit(work(NULL) != NULL);
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
    wait(NULL);
    fib(27);
    for (int i = 0; i < 10; i++)
        rare();
    return count > 1 ? raise(SIGKILL) : 0;
}
