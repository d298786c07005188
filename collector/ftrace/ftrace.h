/*
 * The kernel's side of a recording: markers, scheduling and tracepoints, as KERNEL chunks.
 *
 *     tracing = tracing_open(&options, &is_bad);    before fork
 *     tracing_join(tracing);                        in the child, or tracing_attach() for a running run
 *     tracing_start(tracing);                       in the parent; a thread drains from now on
 *     tracing_stop(tracing);                        NAME.kernel is whole; merge it
 *     tracing_close(tracing);                       last, so that the slow removal overlaps the merge
 *
 * Each of the last five does nothing when given NULL.
 */
#ifndef PMCB_FTRACE_H
#define PMCB_FTRACE_H

#include "common/settings.h"
#include <sys/types.h>

struct tracing;

struct tracing_options {
    const char *run_file; /* NAME.run; the output is NAME.kernel, or NAME.2.kernel if that exists, ... */
    uint64_t run_id;
    uint64_t timeline_bytes; /* PMCB_TIMELINE, from which the file's size limit follows */
    uid_t owner;             /* of the file; -1 keeps ours */
    gid_t group;
    const char *events;    /* --kernel-events, or NULL */
    const char *functions; /* --kernel-functions, or NULL */
};

/*
 * Makes a private ftrace instance, or fails with NULL. After bad input, such as a misspelt tracepoint, do not
 * run; otherwise record the rest.
 */
struct tracing *tracing_open(const struct tracing_options *options, bool *is_bad_input);

/* Traces the caller and its descendants. Call it between fork and exec, before dropping privileges. */
void tracing_join(struct tracing *tracing);

/* Traces running processes, with all their threads and later descendants. */
void tracing_attach(struct tracing *tracing, const pid_t *pids, size_t count);

/* Starts a thread that blocks all signals and moves events to the file. Do not fork until closed. */
void tracing_start(struct tracing *tracing);

/* Writes the remaining events. What went wrong on the way is stored, and shown by every report. */
void tracing_stop(struct tracing *tracing);

/* Stops if need be, and waits until the instance is gone. */
void tracing_close(struct tracing *tracing);

/* Removes instances that dead collectors left, if allowed. tracing_open() does so too. */
void tracing_clear_abandoned(void);

/* For `pmcb doctor`: fails as tracing_open() would for want of tracefs. */
bool tracing_is_possible(void);

/*
 * Converts the text of `trace`, `trace_pipe` or `trace-cmd report`, or what atrace or systrace wrote
 * ("-" is stdin), into a new file `kernel_file`, whose name ends in KERNEL_SUFFIX. It can be merged alone or
 * with any runs. `clock` is --ftrace-clock (mono, boot, local, x86-tsc or x86-tsc:MHZ), or NULL to work it
 * out.
 */
bool ftrace_import(const char *text_file, const char *clock, const char *kernel_file);

#endif
