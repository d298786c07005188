/*
 * Turns the kernel's records into stored events. It follows which tasks are ours, and keeps the
 * name of another only if that woke or preempted one of them.
 */
#ifndef PMCB_FTRACE_DECODER_H
#define PMCB_FTRACE_DECODER_H

#include "ftrace/stream.h"
#include "ftrace/tracepoints.h"

struct decoder;

struct decoder *decoder_new(struct stream *stream, const struct tracepoints *tracepoints,
                            struct tracefs_instance *tracefs);
void decoder_free(struct decoder *decoder);

/* Makes a task ours, and so its descendants. The other ids are 0 if unknown. */
void decoder_follow(struct decoder *decoder, uint32_t tid, uint32_t pid, uint32_t own_tid);

/* Leaves out earlier events but for markers: they are of our own setting up. */
void decoder_set_start(struct decoder *decoder, uint64_t time);

/* Records must come in order of time. */
void decoder_add(struct decoder *decoder, struct tep_record *record);
void decoder_add_loss(struct decoder *decoder, unsigned cpu, uint64_t time, uint64_t count);

void decoder_add_marker(struct decoder *decoder, struct kernel_event marker);

#endif
