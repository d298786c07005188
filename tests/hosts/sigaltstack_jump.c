// A handler runs on an alternate stack that lies above the frames it interrupts.
// It returns for odd requests and leaves by siglongjmp for even ones.
// build: gcc
// status: 0
// calls: main=1 request=400 notify=400 on_signal=400 check_stack=400 after_return=200 after_jump=200
// stack: main;request;notify;after_return
// stack: main;request;after_jump
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>

static sigjmp_buf abandon;
static volatile sig_atomic_t should_jump, on_alternate;
static int returned, jumped;

static void check_stack(void)
{
    stack_t current;
    if (sigaltstack(NULL, &current) == 0 && (current.ss_flags & SS_ONSTACK))
        on_alternate++;
}

static void on_signal(int signo)
{
    check_stack();
    if (should_jump)
        siglongjmp(abandon, signo);
}

static void after_return(void)
{
    returned++;
}
static void after_jump(void)
{
    jumped++;
}

__attribute__((noinline)) static void notify(void)
{
    raise(SIGUSR1);
    after_return();
}

static void request(int number)
{
    should_jump = number % 2 == 0;
    if (sigsetjmp(abandon, 1) == 0)
        notify();
    else
        after_jump();
}

int main(void)
{
    char area[64 * 1024];
    stack_t alternate = {.ss_sp = area, .ss_size = sizeof area};
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK};
    if (sigaltstack(&alternate, NULL) || sigaction(SIGUSR1, &action, NULL))
        return 1;
    for (int number = 0; number < 400; number++)
        request(number);
    printf("returned %d jumped %d on alternate stack %d\n", returned, jumped, (int)on_alternate);
    alternate.ss_flags = SS_DISABLE;
    return sigaltstack(&alternate, NULL);
}
