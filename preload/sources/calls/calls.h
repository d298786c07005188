/*
 * Library calls as boundaries. A module's slot for a chosen function is pointed at a stub, which
 * knows its site; so one table and two wrappers serve every function.
 */
#ifndef PMCB_CALLS_H
#define PMCB_CALLS_H

#include "sources/calls/table.h"
#include "state/sites.h"

/* Stub i leads to sites[i].entry, which is one of these two. */
extern const uint8_t site_stubs[] __attribute__((visibility("hidden")));
void wrap_registers(void);
void wrap_any(void);

/* Hears of a call before it is made, and may change its arguments. */
typedef void escape_handler(enum escape escape, uintptr_t *arguments, uintptr_t ip, uintptr_t cfa);
extern escape_handler *on_escape;

/* Choosing and patching (sites.c). These run aside. */
void calls_start(escape_handler *handler);
void calls_patch(struct module *module);

/* A wrapped function that calls its argument. */
void (*calibration_stub(void))(void (*)(void));

/* The wrappers (wrappers.c), which assembly calls. */
long call_wrapped(long a, long b, long c, long d, long e, long f, const struct site *site, uintptr_t ip);
uintptr_t call_any_enter(const struct site *site, uintptr_t *arguments, uintptr_t ip, uintptr_t cfa);
void call_exit(uintptr_t cfa);

#endif
