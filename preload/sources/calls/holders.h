/*
 * Who held a lock that someone waited for. A waiter announces itself in a small table, and only a release
 * that finds its lock there looks at its own call path. So locks that nobody waits for cost one load.
 */
#ifndef PMCB_HOLDERS_H
#define PMCB_HOLDERS_H

#include "sources/calls/lock_slots.h"
#include "state/thread.h"

/* Each is `address << 16 | waiters`. */
extern _Atomic uint64_t lock_waiters[1 << LOCK_SLOT_BITS] __attribute__((visibility("hidden")));

static ALWAYS_INLINE unsigned lock_slot(uintptr_t lock)
{
    return (uint32_t)lock * LOCK_SLOT_FACTOR >> (32 - LOCK_SLOT_BITS);
}

static ALWAYS_INLINE bool lock_has_waiters(uintptr_t lock)
{
    return __atomic_load_n((const int *)lock, __ATOMIC_RELAXED) != LOCK_HAS_NO_SLEEPERS &&
           (atomic_load_explicit(&lock_waiters[lock_slot(lock)], memory_order_relaxed) ^ lock << 16) - 1 <
               UINT16_MAX;
}

static ALWAYS_INLINE struct taken_lock *taken_lock(struct thread *thread, uintptr_t lock)
{
    return &thread->waiting.taken[lock_slot(lock) % TAKEN_LOCKS];
}

/* Returns the time, or 0 if another lock has the slot. */
uint64_t holders_begin_wait(struct thread *thread, uintptr_t lock);

/* Whoever kept the lock for the longest stretch since then. */
struct lock_holder holders_end_wait(struct thread *thread, uintptr_t lock, uint64_t since, bool has_lock);

/* Just before the code at `node` lets go of a lock that has waiters. */
void holders_note_release(struct thread *thread, uintptr_t lock, uint32_t node);

#endif
