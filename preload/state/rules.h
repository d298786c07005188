/* What PMCB_EXACT, PMCB_SKIP, PMCB_ON and PMCB_OFF say about a function, a marker or a tracepoint. */
#ifndef PMCB_RULES_H
#define PMCB_RULES_H

#include "common/names.h"
#include "common/settings.h"

struct module;
struct thread;

/* Triggers are sets of bits: PMCB_ON's in the low half, PMCB_OFF's in the high half. */
#define TRIGGERS_ON UINT32_C(0xffff)
#define TRIGGERS_OFF (~TRIGGERS_ON)
_Static_assert(MAX_TRIGGERS == 16, "half a word");

struct patterns {
    const char **items;
    unsigned count;
};

void patterns_read(struct patterns *patterns, const char *list);
enum match patterns_match(const struct patterns *patterns, const struct function_names *names);

struct rule {
    uint32_t triggers;
    bool exact, skip;
    bool is_named; /* not by a glob, so a library function is wrapped even if PMCB_CALLS leaves it out */
};

struct function_rule {
    uint64_t start, size;
    struct rule rule;
};

struct trigger {
    const char *text; /* as it was written */
    const char *pattern;
    uint64_t tracepoint;
};

extern struct rules {
    bool names_functions;                                   /* to be measured, or as triggers */
    bool any;                                               /* some name a function */
    uint32_t at_entry, at_return, at_marker, at_tracepoint; /* the triggers of each kind */
    unsigned tracepoint_count;
    _Atomic uint64_t skips_matched, skips_noted; /* bits for the first items of PMCB_SKIP */
    struct trigger triggers[2 * MAX_TRIGGERS];
} rules;

static inline uint32_t all_triggers(void)
{
    return rules.at_entry | rules.at_return | rules.at_marker | rules.at_tracepoint;
}

/* These four run aside. */
void rules_start(void);
struct rule rule_for(const struct function_names *names);

/* A skipped function leaves no node, so this is how a report tells a glob that matched from a misspelt one.
 */
void rules_note_skips(struct thread *thread);

/* These run aside. The first looks up the module's functions that have a rule in its symbol table. */
void rules_resolve(struct module *module);
void module_gain_hooks(struct module *module);

struct rule rule_at(const struct module *module, uintptr_t address);

#endif
