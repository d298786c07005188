/*
 * How a program under fakepmu drives its thread's counters. Nothing else makes them move, so the
 * right answers are known to the last count.
 */
#ifndef FAKEPMU_SCRIPT_H
#define FAKEPMU_SCRIPT_H

#define FAKEPMU_SYSCALL 0x70cb /* no kernel has it */

enum fakepmu_step {
    FAKEPMU_RETIRE,        /* N instructions, 2N cycles and 3N of any other event pass, in N ms */
    FAKEPMU_SET_REGISTERS, /* the kernel reprograms the counters, which now start at N */
    FAKEPMU_MOVE_IN_READ,  /* during each of the next N reads, the event moves to another counter */
    FAKEPMU_EVICT_IN_READ, /* during the next read, the events are multiplexed out */
    FAKEPMU_SCHEDULE,      /* the events are multiplexed out (0) or back in (1) */
    FAKEPMU_MIGRATE,       /* the thread moves to the Nth kind of core */
    FAKEPMU_ROTATE,        /* the next groups take their turn on the counters */
    FAKEPMU_SLEEP,         /* N ms pass off the CPU */
};

/* Inline, so that it is neither a boundary nor a library call. */
static inline __attribute__((always_inline, no_instrument_function)) void fakepmu(enum fakepmu_step step,
                                                                                  long n)
{
    long result = FAKEPMU_SYSCALL;

    __asm__ volatile("syscall" : "+a"(result) : "D"((long)step), "S"(n) : "rcx", "r11", "memory");
    if (result)
        __builtin_trap();
}

#endif
