/* Finding in a call's arguments or result the thing that it may wait for. */
#ifndef PMCB_SUBJECTS_H
#define PMCB_SUBJECTS_H

#include "sources/calls/table.h"
#include "state/awaited.h"

enum { CALL_ARGUMENTS = 6 };

/* Neither sets `node`. The second is given what the first returned. */
struct awaited subject_before(enum call_subject subject, const long arguments[CALL_ARGUMENTS]);
struct awaited subject_after(enum call_subject subject, const long arguments[CALL_ARGUMENTS], long result,
                             struct awaited before);

#endif
