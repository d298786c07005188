/* What a thread's library call may be waiting for, and how it counts its locks. */
#ifndef PMCB_STATE_AWAITED_H
#define PMCB_STATE_AWAITED_H

#include <stdbool.h>
#include <stdint.h>

/* The code that let go of a lock. */
struct lock_holder {
    uint64_t thread; /* its THREAD_ID, or 0 if unknown */
    uint32_t node;   /* in that thread's tree */
};

enum awaited_kind { AWAITS_NOTHING, AWAITS_DESCRIPTOR, AWAITS_LOCK };

struct awaited {
    enum awaited_kind kind;
    uint32_t node;   /* of the call; a wait at another node is not for this */
    uintptr_t which; /* the descriptor, or the lock's address */
    struct lock_holder holder;
};

enum { COUNTED_LOCK_FUNCTIONS = 6 };

/* A thread that takes free locks very often goes over to counting them by function, with no path. */
struct lock_counts {
    uint64_t *calls[COUNTED_LOCK_FUNCTIONS]; /* NULL until then */
    uint64_t since;                          /* the CPU time at which `taken` was 0 */
    uint32_t taken;
    bool are_hot;
};

/* The node of the call that last took each of a few locks. */
enum { TAKEN_LOCKS = 8 };
struct taken_lock {
    uintptr_t lock;
    uint32_t node;
};

struct waiting {
    struct taken_lock taken[TAKEN_LOCKS];
    struct lock_counts locks;
    struct awaited awaited;
    uint32_t named_objects;
};

#endif
