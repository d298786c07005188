#include "sources/calls/holders.h"
#include "measure/clock.h"

enum { KEPT_HOLDS = 5 };

struct hold {
    uint64_t start, end;
    struct lock_holder holder;
};

/*
 * The last release is often by another waiter, who had the lock only briefly. So a history keeps every hold
 * that is longer than all later ones: whenever a wait began, its longest is among those.
 */
static struct history {
    _Alignas(64) atomic_flag is_in_use; /* nobody waits for this, but goes without an answer */
    unsigned count;
    _Atomic uint64_t held_since; /* when a waiter last got the lock or saw it released, or the first came */
    struct hold holds[KEPT_HOLDS];
} histories[1 << LOCK_SLOT_BITS];

_Atomic uint64_t lock_waiters[1 << LOCK_SLOT_BITS];

uint64_t holders_begin_wait(struct thread *thread, uintptr_t lock)
{
    _Atomic uint64_t *slot = &lock_waiters[lock_slot(lock)];
    uint64_t now = clock_now(&thread->clock), seen = *slot;
    uint16_t waiters;
    do {
        waiters = (uint16_t)seen;
        if (waiters == UINT16_MAX || (waiters && seen - waiters != lock << 16))
            return 0;
        if (!waiters)
            histories[lock_slot(lock)].held_since = now;
    } while (!atomic_compare_exchange_weak(slot, &seen, lock << 16 | (waiters + 1U)));
    return now;
}

struct lock_holder holders_end_wait(struct thread *thread, uintptr_t lock, uint64_t since, bool has_lock)
{
    struct history *history = &histories[lock_slot(lock)];
    struct lock_holder holder = {0};
    if (!atomic_flag_test_and_set(&history->is_in_use)) {
        uint64_t longest = 0;
        for (const struct hold *hold = history->holds; hold < history->holds + history->count; hold++) {
            uint64_t overlap = excess(hold->end, most(hold->start, since));
            if (overlap > longest) {
                longest = overlap;
                holder = hold->holder;
            }
        }
        if ((uint16_t)lock_waiters[lock_slot(lock)] == 1) /* the slot may go to another lock */
            history->count = 0;
        atomic_flag_clear(&history->is_in_use);
    }
    if (has_lock)
        history->held_since = clock_now(&thread->clock);
    lock_waiters[lock_slot(lock)]--;
    return holder;
}

/* A function that ends by letting go has left the stack by then, but is on the path that took the lock. */
static uint32_t holding_node(struct thread *thread, uintptr_t lock, uint32_t releasing)
{
    const struct branch *branches = thread->tree.branches;
    struct taken_lock taken = *taken_lock(thread, lock);
    if (taken.lock != lock || thread->waiting.locks.are_hot || branches[taken.node].kind != NODE_CALL)
        return releasing;
    uint32_t taking = branches[taken.node].parent, above = taking;
    while (branches[above].depth > branches[releasing].depth)
        above = branches[above].parent;
    return above == releasing ? taking : releasing;
}

void holders_note_release(struct thread *thread, uintptr_t lock, uint32_t node)
{
    node = holding_node(thread, lock, node);
    struct history *history = &histories[lock_slot(lock)];
    if (atomic_flag_test_and_set(&history->is_in_use))
        return;
    uint64_t now = clock_now(&thread->clock);
    struct hold hold = {least(history->held_since, now), now, {node == ROOT ? 0 : thread->lane->id, node}};
    unsigned kept = history->count;
    while (kept && history->holds[kept - 1].end - history->holds[kept - 1].start <= hold.end - hold.start)
        kept--;
    if (kept == KEPT_HOLDS) { /* the oldest is the least likely to matter */
        kept--;
        for (unsigned i = 0; i < kept; i++)
            history->holds[i] = history->holds[i + 1];
    }
    history->holds[kept] = hold;
    history->count = kept + 1;
    history->held_since = now;
    atomic_flag_clear(&history->is_in_use);
}
