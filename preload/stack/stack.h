/*
 * The shadow stack: a frame for each call that has begun and not ended. Entries and exits do not
 * always pair, so frames carry their stack address, and each coroutine has a shadow stack of its own.
 */
#ifndef PMCB_STACK_H
#define PMCB_STACK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct thread;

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

struct range {
    uintptr_t low, high;
};

struct stacks {
    struct stack own, *active;
    uintptr_t left_own_at;  /* the stack address at the last switch away from its own */
    struct range alternate; /* for signal handlers, when last asked */
};

static inline bool range_has(struct range range, uintptr_t address)
{
    return address - range.low < range.high - range.low;
}

/* Runs aside. A forked child keeps its parent's frames. */
bool stacks_start(struct thread *thread, size_t stack_size, struct thread *forked_from);

/* Runs aside. Gives a stack its bottom frame and nothing else. */
bool stack_empty(struct stack *stack);

/* The rest is for use inside a boundary. */

/* Makes room for one more frame. */
bool stack_reserve(struct thread *thread);

void stack_pop(struct thread *thread);
void stack_forget_links(struct frame *top);
void stack_leave_all(struct thread *thread);

/*
 * Moves to the stack that `sp` is on, and leaves what a signal handler jumped out of. Returns the
 * part of that stack that can be read.
 */
struct range stack_locate(struct thread *thread, uintptr_t sp, bool after_switch);

/* Ends the calls in `range` that lie below `sp`. True if there were any. */
bool stack_drop_below(struct thread *thread, struct range range, uintptr_t sp);

/* After a jump that nobody announced: a cancelled thread lands where its cleanup handler was pushed. */
void stack_return_to_catcher(struct thread *thread);

/* Jumps that the program announces by a library call (jumps.c). */
uintptr_t longjmp_destination(struct thread *thread, const void *buffer);
void stack_on_longjmp(struct thread *thread, uintptr_t from, uintptr_t to);
void stack_on_context_switch(struct thread *thread, uintptr_t from, const void *context);
void stack_on_catch(struct thread *thread, const void *exception, uintptr_t ip, uintptr_t sp);
void stack_on_thread_exit(struct thread *thread);

/* Stacks other than the thread's own (coroutines.c). */
void coroutine_made(struct thread *thread, const void *context);
struct stack *coroutine_at(struct thread *thread, uintptr_t sp, bool may_guess);

#endif
