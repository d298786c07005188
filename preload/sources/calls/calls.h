/*
 * Library calls as boundaries. A module's slot for a chosen function is pointed at a stub, which
 * knows its site; so one table and two wrappers serve every function. Locks have a shortcut (locks.h).
 */
#ifndef PMCB_CALLS_H
#define PMCB_CALLS_H

#include "sources/calls/table.h"
#include "state/sites.h"

/* A site's entry is one of these two, or leads to the first. */
void wrap_registers(void);
void wrap_any(void);

/* Where wrap_any() keeps these, counted from the first argument. */
#ifdef __x86_64__
enum { SAVED_SITE = 8, SAVED_RETURN = 10 };
#else
enum { SAVED_SITE = 9, SAVED_RETURN = -1 };
#endif

/* Hears of a call before it is made, and may change its arguments, or return a site to call instead. */
typedef const struct site *escape_handler(enum escape escape, uintptr_t *arguments, uintptr_t ip,
                                          uintptr_t cfa);
extern escape_handler *on_escape;

/* Choosing and patching (sites.c). These run aside. */
void calls_start(escape_handler *handler);
void calls_patch(struct module *module);

/* The stub that stands for this function wherever the program takes its address, or 0. */
uintptr_t pointer_stub(const char *name);

/* A wrapped function that calls its argument. */
void (*calibration_stub(void))(void (*)(void));

/* The wrappers (wrappers.c), which assembly calls. */
long call_wrapped(long a, long b, long c, long d, long e, long f, const struct site *site, uintptr_t ip);
uintptr_t call_any_enter(const struct site *site, uintptr_t *arguments, uintptr_t ip, uintptr_t cfa);

#endif
