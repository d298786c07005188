/* What the user asked of ftrace. */
#ifndef PMCB_KERNEL_OPTIONS_H
#define PMCB_KERNEL_OPTIONS_H

#include "ftrace/ftrace.h"
#include "live/live.h"
#include "record/account.h"

struct kernel_options {
    bool traces;                    /* trace the run ourselves, where that is allowed */
    bool is_quiet;                  /* about not being allowed, unless events or functions were asked for */
    const char *events, *functions; /* as in struct tracing_options */
    const char *file, *clock;       /* a trace that someone else took, as for ftrace_import() */
};

/* Gives NULL, and says why, where tracing is not allowed. Returns false only for bad input. */
bool kernel_options_open(const struct kernel_options *options, const struct live_run *run,
                         uint64_t timeline_bytes, const struct account *owner, struct tracing **tracing);

#endif
