/* Reads an instance's per-CPU buffers as one series of events, in order of time. */
#ifndef PMCB_FTRACE_BUFFERS_H
#define PMCB_FTRACE_BUFFERS_H

#include "ftrace/decoder.h"

struct buffers;

/* While they are open, the instance can neither change its tracer nor be removed. */
struct buffers *buffers_open(struct tracefs_instance *tracefs);

/* Decodes the events up to a time. Later ones wait, since another CPU may yet add one before them. */
void buffers_drain(struct buffers *buffers, struct decoder *decoder, uint64_t until);

void buffers_close(struct buffers *buffers);

#endif
