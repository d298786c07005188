/* A call that is made from a thunk returns to the shim, which then goes on to the real return address. */
#ifndef PMCB_BOUNDARY_THUNKS_H
#define PMCB_BOUNDARY_THUNKS_H

#include "base/arch.h"

/* 0 if there is none left. */
uintptr_t thunk_for(uintptr_t ip);
uintptr_t existing_thunk(uintptr_t ip);

/* Ends the call whose CFA this is, and those that it made by tail calls. */
void thunk_returned(uintptr_t cfa);

/* The return address that a thunk stands for. */
uintptr_t thunk_origin(uintptr_t thunk);

void thunks_forget_unloaded(void);

#endif
