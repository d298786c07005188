// Recursion overflows the stack; the handler, on a small alternate stack, jumps back to try again.
// calls: main=1 worker=1 attempt=20 on_fault=20 recovered=20
// stack: worker;attempt;recovered
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>

static sigjmp_buf escape;
static int recoveries;

static void on_fault(int number)
{
    siglongjmp(escape, number);
}
static void recovered(void)
{
    recoveries++;
}

__attribute__((noinline)) static int sink(int depth, int padding)
{
    volatile char room[padding];
    room[0] = (char)depth;
    return depth < 0 ? 0 : sink(depth + 1, padding) + room[0];
}

static void attempt(int padding)
{
    if (sigsetjmp(escape, 1) == 0)
        sink(0, padding);
    recovered();
}

static void *worker(void *unused)
{
    static char area[16 << 10];
    sigaltstack(&(stack_t){.ss_sp = area, .ss_size = sizeof area}, NULL);
    for (int i = 0; i < 20; i++)
        attempt(1 + 16 * i);
    return unused;
}

int main(void)
{
    pthread_attr_t attributes;
    pthread_t thread;
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault, .sa_flags = SA_ONSTACK}, NULL);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 << 10);
    pthread_create(&thread, &attributes, worker, NULL);
    pthread_join(thread, NULL);
    printf("recovered %d times\n", recoveries);
}
