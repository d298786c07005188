/* A line of progress on stderr, if that is a terminal, once the work has taken a second. */
#ifndef PMCB_PROGRESS_H
#define PMCB_PROGRESS_H

#include <stdint.h>
#include <stdio.h>

/* `activity` is our own text, such as "merging", and must outlive the work. `total` is 0 if unknown. */
void progress_begin(const char *activity, uint64_t total);

/* For work that writes to `out`. If that is a terminal, the output itself shows the progress. */
void progress_begin_writing(FILE *out, uint64_t total);

/* Reads a coarse clock, so it is cheap enough for every chunk or packet. */
void progress_update(uint64_t done);

void progress_end(void);

/* Erases the line, so that something else can be printed. */
void progress_clear(void);

#endif
