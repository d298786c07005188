#include "record/signals.h"

#include "base/memory.h"
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static bool captured, asked_to_stop, interrupted;
static sigset_t watched, original_mask;
static struct sigaction original_child_action;

void signals_capture(void)
{
    static const int taken[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    if (captured)
        return;
    captured = true;
    sigemptyset(&watched);
    for (size_t i = 0; i < COUNT_OF(taken); i++) {
        struct sigaction action;
        if (sigaction(taken[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&watched, taken[i]);
    }
    /* An ignored SIGCHLD would discard the command's exit status. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &original_child_action);
    sigaddset(&watched, SIGCHLD);

    sigset_t blocked = watched;
    sigaddset(&blocked, SIGXFSZ); /* so a write past `ulimit -f` fails as on a full disk */
    sigprocmask(SIG_BLOCK, &blocked, &original_mask);
}

void signals_restore(void)
{
    sigaction(SIGCHLD, &original_child_action, NULL);
    sigprocmask(SIG_SETMASK, &original_mask, NULL);
}

siginfo_t signals_wait(unsigned microseconds)
{
    uint64_t ns = (uint64_t)microseconds * 1000;
    struct timespec timeout = {(time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND)};
    siginfo_t info;
    if (sigtimedwait(&watched, &info, &timeout) <= 0)
        return (siginfo_t){0};
    asked_to_stop |= signal_asks_to_stop(info.si_signo);
    interrupted |= info.si_signo == SIGINT;
    return info;
}

bool signal_asks_to_stop(int number)
{
    return number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM;
}

bool signals_asked_to_stop(void)
{
    return asked_to_stop;
}

bool signals_interrupted(void)
{
    return interrupted;
}

void signals_end_by_interrupt(void)
{
    if (getsid(0) == getpid())
        return; /* no shell on our terminal is waiting for us */
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, SIGINT);
    fflush(NULL);
    raise(SIGINT);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
}

uint64_t monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}
