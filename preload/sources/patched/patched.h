/* Functions that are hooked at run time: those in PMCB_HOOKS, and those that other settings name. */
#ifndef PMCB_SOURCES_PATCHED_PATCHED_H
#define PMCB_SOURCES_PATCHED_PATCHED_H

#include "image/stubs.h"
#include "state/process.h"

/* Choosing them (choice.c). These run aside. */
void patched_start(void);
bool patched_globs_given(void);
bool patching_is_wanted(void);
void patched_hook(struct module *module);

/* Adds those that were declined to the thread's tree, once. */
void patched_report(struct thread *thread);

/* A stub's way into the shim (entry.c). The second returns the thunk to go on from, or 0. */
void patched_entry(void);
uintptr_t patched_enter(uintptr_t resume, uintptr_t ip, uintptr_t cfa);

#endif
