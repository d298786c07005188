// Caps file size at 4 KiB, computes on two threads, and then overruns the cap
// once on purpose. SIGXFSZ arrives for that write only.
// build: gcc
// status: 0
// calls: main=1 work=2 step=200000 overrun=1 on_too_big=1
// stack: main;overrun
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

static volatile sig_atomic_t too_big;
static unsigned state;

static void on_too_big(int signo)
{
    too_big += signo == SIGXFSZ;
}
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

static int overrun(void)
{
    FILE *file = tmpfile();
    return file && pwrite(fileno(file), "x", 1, 4096) < 0 && errno == EFBIG;
}

int main(void)
{
    struct rlimit limit = {4096, 4096};
    struct sigaction action = {.sa_handler = on_too_big};
    pthread_t thread;
    if (sigaction(SIGXFSZ, &action, NULL) || setrlimit(RLIMIT_FSIZE, &limit))
        return 1;
    work(NULL);
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
    printf("state %u signals %d\n", state, (int)too_big);
    int refused = overrun();
    printf("EFBIG %d signals %d\n", refused, (int)too_big);
    return 0;
}
