/* Boundaries that take a full reading, and may do anything between its two halves. */
#ifndef PMCB_BOUNDARY_H
#define PMCB_BOUNDARY_H

#include "boundary/stack.h"
#include "control/control.h"
#include "measure/meter.h"
#include "state/sites.h"

/* Opens a thread's first segment. */
void boundary_start(struct thread *thread);

/* The caller has counted the boundary down. NULL if the thread is not being profiled. */
struct thread *boundary_begin_counted(enum boundary_kind kind, uintptr_t sp);
void boundary_end(struct thread *thread);

static inline struct thread *boundary_begin(enum boundary_kind kind, uintptr_t sp)
{
    this_thread->countdown--;
    return boundary_begin_counted(kind, sp);
}

/* A jump to `sp` may leave a reading unfinished for good. Call it before boundary_begin(). */
void boundary_before_jump(struct thread *thread, uintptr_t sp);

/* Counts the call, puts its frame on the stack, and fires its triggers. With a key, adds an edge for next
 * time. */
void enter_node(struct thread *thread, struct frame frame, uintptr_t edge_key);
void enter_by_edge(struct thread *thread, struct frame frame, struct step_in step);

/* The node for a frame's key, whether that is a function or a library call. */
uint32_t node_for_key(struct thread *thread, uint32_t parent, uintptr_t key);

/* A call that begins. */
struct entry {
    uintptr_t function;  /* an address in it, or its site */
    uintptr_t call_site; /* its return address */
    uintptr_t sp, ip;    /* at its call of the hook */
    uintptr_t cfa;       /* 0 if it has to be found out */
};

static ALWAYS_INLINE struct frame frame_of(struct entry entry)
{
    return (struct frame){.key = entry.function,
                          .sp = entry.sp,
                          .call_site = (uint32_t)entry.call_site,
                          .entry = (uint32_t)entry.ip};
}

/* Functions with hooks (functions.c). Without a function, the one whose frame is at `sp` exits. */
struct target function_target(struct thread *thread, uintptr_t function);
void function_enter(struct thread *thread, const struct entry *entry);
void function_exit(struct thread *thread, uintptr_t function, uintptr_t sp);

/* The edge of a function that code without hooks calls depends on the chain in between. 0 if unknown. */
uintptr_t function_edge_key(struct thread *thread, const struct entry *entry);

/*
 * Calls that are caught on their way in: of library functions, and of those hooked at run time
 * (intercepted.c). Their frames lie this far below the caller's stack pointer. Those of gcc's late hooks lie
 * as the second do, and then as the third after a jump (tail_calls.h).
 */
enum { CALL_DEPTH = 16, PATCHED_DEPTH = 8, JUMPED_DEPTH = 1 };

static ALWAYS_INLINE bool ends_at(const struct frame *frame, uintptr_t cfa)
{
    return frame->sp < cfa && frame->sp >= cfa - CALL_DEPTH;
}

static ALWAYS_INLINE bool function_ends_at(const struct frame *frame, uintptr_t cfa)
{
    return frame->sp < cfa && frame->sp >= cfa - PATCHED_DEPTH;
}

uint32_t site_node(struct thread *thread, uint32_t parent, const struct site *site);
void intercepted_enter(struct thread *thread, const struct entry *entry);
void intercepted_exit(struct thread *thread, uintptr_t cfa);

#endif
