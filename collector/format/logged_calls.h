/* The calls that uprobes saw in a running process, as LOG_CALL fields of its log of samples. */
#ifndef PMCB_FORMAT_LOGGED_CALLS_H
#define PMCB_FORMAT_LOGGED_CALLS_H

#include "format/fields.h"

enum { MAX_CALL_LEVELS = 256 };

enum logged_call_kind {
    CALL_RETURNED,
    CALL_STILL_OPEN, /* when recording ended, unless it was left unseen */
    CALL_UNTIMED,    /* its end was not seen */
    CALL_MISSED,     /* stands for `count` calls of which nothing else is known */
    /* No calls, but the times that the thread was off its CPU. */
    CALL_BLOCKED,
    CALL_PREEMPTED,
};

struct logged_call {
    uint64_t thread, kind, count;
    uint64_t frame;        /* its path, which ends at its first instruction */
    uint64_t level;        /* how many logged calls it is inside */
    uint64_t inner_frames; /* how much of the path lies inside the innermost of those */
    uint64_t start, end;
};

static inline bool logged_call_is_wait(const struct logged_call *call)
{
    return call->kind >= CALL_BLOCKED;
}

void put_logged_call(struct byte_buffer *row, const struct logged_call *call);

/* Does not check the numbers of its thread and its frame. */
bool get_logged_call(struct wire_reader in, struct logged_call *call);

#endif
