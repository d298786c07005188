/*
 * The shadow stack: a frame for each call that has begun and not ended. Entries and exits do not
 * always pair, so frames carry their stack address, and each coroutine has a shadow stack of its own.
 */
#ifndef PMCB_STATE_STACK_H
#define PMCB_STATE_STACK_H

#include "base/arch.h"

/* Flags in a frame's key. Any of them makes the exit hook's comparison fail, and take the slow path. */
#define KEY_READ_AT_EXIT (UINT64_C(1) << 63)
#define KEY_CATCHES (UINT64_C(1) << 62) /* it pushed a cleanup handler, so cancellation jumps back to it */
#define KEY_WATCHED (UINT64_C(1) << 61) /* it has a trigger or a span */
#define KEY_FLAGS (KEY_READ_AT_EXIT | KEY_CATCHES | KEY_WATCHED)

/* The bottom frame has no key, and the slot after the last one has this stack address. */
#define NO_ROOM ((uintptr_t)1)

struct frame {
    uintptr_t key; /* the function's address, or the site of a library call */
    uintptr_t sp;  /* inside the call's own part of the stack; frames inlined into it have the same */
    uint32_t node;
    uint32_t link;             /* the place among the edges that predicts its next call, or 0 */
    uint32_t call_site, entry; /* the low halves of its return address and of its hook's */
};

struct stack {
    uintptr_t low, high;
    struct frame *frames, *parked_top;
    size_t capacity;
    struct thread *owner;
    uint64_t tree; /* the id of the lane whose nodes its frames name */
    uint32_t edge_epoch;
    bool is_guessed; /* nobody told us of it, so `low` follows its top frame */
};

struct stacks {
    struct stack own, *active;
    uintptr_t left_own_at;  /* the stack address at the last switch away from its own */
    struct range alternate; /* for signal handlers, when last asked */
};

static inline void stack_forget_links(struct frame *top)
{
    do
        top->link = 0;
    while ((top--)->key);
}

#endif
