/* Turns a lane into the contents of a THREAD chunk. Trusts nothing in it. */
#ifndef PMCB_SNAPSHOT_H
#define PMCB_SNAPSHOT_H

#include "common/pages.h"

/* The room that snapshot_write() needs for a lane, given a private copy of its page. */
size_t snapshot_capacity(const struct lane *copy);

/* Returns the size. The time from the last reading to the last sign of life goes to the current node. */
size_t snapshot_write(struct arena *arena, const struct lane *copy, uint64_t run, enum thread_ending ending,
                      uint8_t *out);

#endif
