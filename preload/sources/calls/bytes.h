/* The events alloc-bytes and io-bytes, which wrappers count from a call's arguments or result. */
#ifndef PMCB_CALL_BYTES_H
#define PMCB_CALL_BYTES_H

#include "sources/calls/table.h"
#include "state/sites.h"

/* Whether PMCB_EVENTS has the event that calls of this kind add to. */
bool bytes_are_wanted(enum call_bytes bytes);

/* The call is on top of the stack. The first counts what is asked for, the second what was moved. */
void bytes_before(const struct site *site, const long arguments[]);
void bytes_after(const struct site *site, const long arguments[], long result);

#endif
