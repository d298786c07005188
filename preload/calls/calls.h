/*
 * Library calls as boundaries. A module's slot for a chosen function is pointed at a stub, which
 * knows its site; so one table and two wrappers serve every function.
 */
#ifndef PMCB_CALLS_H
#define PMCB_CALLS_H

#include "arch/layout.h"
#include "calls/table.h"
#include "control/rules.h"
#include <stddef.h>

struct module;
struct thread;

struct site {
    void (*entry)(void);
    uintptr_t target;
    uintptr_t *slot; /* if it is bound lazily; other sites serve every slot with their target */
    const char *name;
    uint64_t name_hash;
    const struct module *definer;
    struct rule rule;
    uint8_t traits, escape;
    bool is_counted;
    bool needs_reading; /* at every call */
};
_Static_assert(sizeof(struct site) == SITE_BYTES && offsetof(struct site, target) == SITE_TARGET &&
                   offsetof(struct site, slot) == SITE_SLOT,
               "assembly relies on these");

extern struct site sites[MAX_SITES];

static inline bool is_site(uintptr_t key)
{
    return key - (uintptr_t)sites < sizeof sites;
}

/* Choosing and patching (sites.c). These run aside. */
void calls_start(void);
void calls_patch(const struct module *module);

/* A wrapped function that calls its argument. */
void (*calibration_stub(void))(void (*)(void));

/* The wrappers (wrappers.c); all but the first are called from assembly. */
uint32_t site_node(struct thread *thread, uint32_t parent, const struct site *site);
long call_wrapped(long a, long b, long c, long d, long e, long f, const struct site *site, uintptr_t ip);
uintptr_t call_any_enter(const struct site *site, uintptr_t *arguments, uintptr_t ip, uintptr_t cfa);
void call_exit(uintptr_t cfa);

/* Hears of a call before it is made, and may change its arguments (escapes.c). */
void escape_before(enum escape escape, uintptr_t *arguments, uintptr_t ip, uintptr_t cfa);

#endif
