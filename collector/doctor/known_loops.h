/* One round of scripts/workloads/known_loops.c. Each turn of a loop has one branch. Its parts last long, as a
 * sample may come late. */
#ifndef PMCB_KNOWN_LOOPS_H
#define PMCB_KNOWN_LOOPS_H

enum {
    SHORT_CALLS = 4000, /* of empty and of short_loop; the others are called once */
    SHORT_LOOP_INSTRUCTIONS = 1000,
    LONG_LOOP_INSTRUCTIONS = 8000000,
    INSTRUCTIONS_IN_TURN = 4,
    TOUCHED_PAGES = 32,
};

#endif
