/*
 * Markers on kernels that cannot copy them into an instance (before Linux 6.16). They are read from
 * the top-level `trace`, which consumes nothing and changes no setting.
 */
#ifndef PMCB_FTRACE_TOP_LEVEL_H
#define PMCB_FTRACE_TOP_LEVEL_H

#include "ftrace/decoder.h"

struct top_level;

/* Takes markers from now on. NULL, with a notice in the stream, if that would disturb someone. */
struct top_level *top_level_open(struct stream *stream, struct decoder *decoder);

/* Reads new markers, unless that would take more than a fair share of the time. */
void top_level_poll(struct top_level *top);

/* Reads the last ones. */
void top_level_finish(struct top_level *top);

void top_level_free(struct top_level *top);

#endif
