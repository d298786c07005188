/* The shared memory of runs that crashed and that nobody is going to collect. */
#ifndef PMCB_LEFTOVERS_H
#define PMCB_LEFTOVERS_H

/*
 * Moves that of the previous run of the shim alone into pmcb.data.old, and removes what has had no
 * directory for a day. The wait is for a directory that was only moved, which still needs its memory.
 */
void leftovers_clear(void);

#endif
