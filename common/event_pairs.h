/* Events that are read as a ratio. They are counted in one group, and the report shows the ratio. */
#ifndef PMCB_EVENT_PAIRS_H
#define PMCB_EVENT_PAIRS_H

#include <stdbool.h>

struct event_pair {
    const char *numerator;
    const char *denominator; /* NULL if it is set only against instructions */
    const char *stem;        /* of the ratio's name */
    enum { PAIR_QUOTIENT, PAIR_STALLS, PAIR_MISSES } kind;
};

/* Ends with a NULL numerator. */
extern const struct event_pair event_pairs[];

/*
 * If `spelled` is the event `name`, by any alias, returns its modifiers, or else NULL. User mode is the
 * default, so the modifiers of "cycles:u" are "".
 */
const char *event_modifiers_as(const char *spelled, const char *name);

/* True if `spelled` is the event `name` with these modifiers. */
bool event_is_named(const char *spelled, const char *name, const char *modifiers);

#endif
