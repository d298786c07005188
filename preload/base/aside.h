/* Work that is too heavy for the program's stack, or that a signal handler must not interrupt. */
#ifndef PMCB_ASIDE_H
#define PMCB_ASIDE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct thread;

/* It lies just below the thread's struct. */
enum { ASIDE_STACK_BYTES = 256 << 10 };

/* While set, hooks and wrappers are reached from the shim's own work and do nothing. */
extern __thread bool is_aside;

/* Threads start on this one, and are put back on it while they are aside. Its countdown is always due. */
extern struct thread idle_thread;
extern __thread struct thread *this_thread;

/* For each function that is hooked at run time, where its stub is to count calls. NULL while aside. */
extern __thread uint64_t **stub_counters;

/* Reads as zeros in a forked child. */
extern struct fork_wiped {
    _Atomic uint32_t lock;
    bool alive;
} * fork_wiped;

typedef void aside_work(struct thread *thread, void *argument);

/* Runs on the thread's second stack with signals blocked; keeps errno and all vector registers. */
void run_aside(struct thread *thread, aside_work *work, void *argument);

uint64_t signals_block(void);
void signals_restore(uint64_t mask);

/* The rest is for code that runs aside. The lock is free in a forked child. */
void process_lock(void);
void process_unlock(void);

/* Zeroed, or NULL. */
void *pool_allocate(size_t size);
void pool_free(void *block, size_t size);
char *pool_copy_text(const char *text, size_t length);

#endif
