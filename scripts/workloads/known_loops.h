/* One round of known_loops.c. Each turn of a loop has one branch. */
#ifndef PMCB_KNOWN_LOOPS_H
#define PMCB_KNOWN_LOOPS_H

enum {
    SHORT_CALLS = 500, /* of empty and of short_loop; the others are called once */
    SHORT_LOOP_INSTRUCTIONS = 1000,
    LONG_LOOP_INSTRUCTIONS = 1000000,
    INSTRUCTIONS_IN_TURN = 4,
    TOUCHED_PAGES = 4,
};

#endif
