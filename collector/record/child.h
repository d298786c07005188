/* Starts a command in a run, and drains the run until it ends. */
#ifndef PMCB_CHILD_H
#define PMCB_CHILD_H

#include "ftrace/ftrace.h"
#include "live/live.h"
#include "record/account.h"
#include "sampling/sampler.h"

struct child {
    /* The caller sets these. */
    char *const *command, *const *environment;
    const struct account *account;
    struct live_run *run;
    struct tracing *tracing; /* or NULL */
    struct sampler *sampler; /* or NULL */
    bool discards_output;    /* stdout is /dev/null */
    bool leaves_daemons;     /* do not wait for processes that outlive the command */

    pid_t pid;
    int status;           /* as a shell reports it, or 125 to 127 if it did not start */
    bool was_interrupted; /* SIGINT ended it, and we were sent one too */
    uint64_t cpu;         /* the kernel's figure, for it and the descendants that were waited for */
};

/* Needs signals_capture(). Prints why the command could not start. */
bool child_start(struct child *child);

/* Returns when the run has ended, or when the user will wait no longer. */
void child_supervise(struct child *child);

#endif
