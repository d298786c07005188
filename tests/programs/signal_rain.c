/*
 * Preloaded, it interrupts every process 200 times a second, with a handler that makes a wrapped call.
 * SIGWINCH is harmless to a program that resets the handler or installs its own.
 */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

static void handle(int number)
{
    int saved = errno;
    close(-number);
    errno = saved;
}

static void start_timer(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGWINCH};
    struct timespec period = {.tv_nsec = 5000000};
    timer_t timer;
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) == 0)
        timer_settime(timer, 0, &(struct itimerspec){period, period}, NULL);
}

__attribute__((constructor)) static void start(void)
{
    sigaction(SIGWINCH, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_RESTART | SA_ONSTACK}, NULL);
    pthread_atfork(NULL, NULL, start_timer);
    start_timer();
}
