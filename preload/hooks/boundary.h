/* Boundaries that take a full reading, and may do anything between its two halves. */
#ifndef PMCB_BOUNDARY_H
#define PMCB_BOUNDARY_H

#include "arch/arch.h"
#include "thread.h"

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

/* Instrumented functions (functions.c). */
struct entry {
    uintptr_t function, call_site;
    uintptr_t sp, ip; /* at its call of the hook */
    uintptr_t cfa;    /* 0 if it has to be found out */
};

void function_entered(uintptr_t function, uintptr_t call_site, uintptr_t sp, uintptr_t ip, uintptr_t cfa);

/* With no function, the one whose frame is at `sp`. */
void function_exited(uintptr_t function, uintptr_t sp);

/* Also for a function that uninstrumented code calls, whose edge depends on the chain in between. */
bool find_entry_edge(struct thread *thread, const struct entry *entry, struct step_in *step);

/* hooks.c */
void hook_enter(void *function, void *call_site);
void hook_exit(void *function, void *call_site);

#endif
