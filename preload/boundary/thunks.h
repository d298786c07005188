/* A call that is made from a thunk returns to the shim, which then goes on to the real return address. */
#ifndef PMCB_BOUNDARY_THUNKS_H
#define PMCB_BOUNDARY_THUNKS_H

#include "base/arch.h"

/*
 * A thunk stands for one return address and one callee, for as long as the first's code is loaded. The callee
 * is an address in a function, or a library call's site. 0 if there is no thunk left.
 */
uintptr_t thunk_for(uintptr_t ip, uintptr_t callee);

/* Or 0 for code without an unwind table, such as a JIT's, which may look for its own return addresses. */
uintptr_t thunk_if_safe(struct thread *thread, uintptr_t ip, uintptr_t callee);

/*
 * Ends the call whose CFA this is, and those that it made by tail calls. False if the thunk made no call
 * itself, but was put in place of a return address (tail_calls.h).
 */
bool thunk_returned(uintptr_t cfa);

/* The return address that a thunk stands for. */
uintptr_t thunk_origin(uintptr_t thunk);

void thunks_forget_unloaded(void);

#endif
