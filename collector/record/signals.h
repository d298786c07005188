/* While recording, signals are blocked and taken one at a time, so none can cut a file short. */
#ifndef PMCB_SIGNALS_H
#define PMCB_SIGNALS_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

enum { NS_PER_SECOND = 1000000000 };

/* From now until we exit. Signals that we were started with ignored, as by nohup, stay ignored. */
void signals_capture(void);

/* In a child: puts the mask and the dispositions back as we found them. */
void signals_restore(void);

/* Waits for a signal, SIGCHLD included. si_signo is 0 if none came in time. */
siginfo_t signals_wait(unsigned microseconds);

/* True for those that ask a program to end. */
bool signal_asks_to_stop(int number);

/* True once signals_wait() has given such a signal. */
bool signals_asked_to_stop(void);

/* True once it has given SIGINT. */
bool signals_interrupted(void);

/* A shell leaves its loop after Ctrl-C only if its child died of the signal. It reports that as 130 too. */
void signals_end_by_interrupt(void);

uint64_t monotonic_ns(void);

#endif
