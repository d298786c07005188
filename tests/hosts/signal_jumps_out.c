// A timer's handler jumps out of a loop of short calls 3,000 times, mostly from the middle of a hook.
// calls: main=1 attempt=3000 on_alarm=3000 give_up=3000 landed=3000 summary=1
// stack: main;attempt;landed
// stack: main;summary
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

static sigjmp_buf escape;
static volatile long spins, landings;

static void give_up(void)
{
    siglongjmp(escape, 1);
}
static void on_alarm(int number)
{
    (void)number, give_up();
}
__attribute__((noinline)) static void leaf(void)
{
    spins++;
}
__attribute__((noinline)) static void branch(void)
{
    leaf(), leaf();
}
static void landed(void)
{
    landings++;
}
static void summary(void)
{
    printf("landed %ld times\n", landings);
}

static void attempt(int delay)
{
    if (sigsetjmp(escape, 1) == 0) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = delay}, NULL);
        for (;;)
            branch();
    }
    landed();
}

int main(void)
{
    signal(SIGALRM, on_alarm);
    for (int i = 0; i < 3000; i++)
        attempt(20 + i % 37);
    summary();
}
