#include "sources/calls/subjects.h"
#include <limits.h>
#include <poll.h>
#include <stdio.h>

static struct awaited descriptor(int fd)
{
    return (struct awaited){.kind = fd < 0 ? AWAITS_NOTHING : AWAITS_DESCRIPTOR, .which = (uintptr_t)fd};
}

struct awaited subject_before(enum call_subject subject, const long arguments[CALL_ARGUMENTS])
{
    if (subject <= LAST_LOCK)
        return (struct awaited){.kind = AWAITS_LOCK, .which = (uintptr_t)arguments[0]};
    if (subject < STREAM_1)
        return descriptor(subject == DESCRIPTOR ? (int)arguments[0] : -1);
    const FILE *stream = (const FILE *)arguments[subject - STREAM_1];
    return descriptor(stream ? stream->_fileno : -1);
}

/* What ended the wait; or if time ran out, the only descriptor there was. */
static int polled(const struct pollfd *entries, nfds_t count)
{
    for (nfds_t i = 0; i < count; i++)
        if (entries[i].revents || count == 1)
            return entries[i].fd;
    return -1;
}

static int selected(const long arguments[CALL_ARGUMENTS])
{
    /* Some set has a bit, so this stops within what the kernel wrote. */
    for (int word = 0; word * LONG_WIDTH < (int)arguments[0]; word++)
        for (int set = 1; set <= 3; set++)
            if (arguments[set] && ((const long *)arguments[set])[word])
                return word * LONG_WIDTH + __builtin_ctzl(((const unsigned long *)arguments[set])[word]);
    return -1;
}

struct awaited subject_after(enum call_subject subject, const long arguments[CALL_ARGUMENTS], long result,
                             struct awaited before)
{
    switch (subject) {
    case OPENED:
        return descriptor((int)result);
    case POLLED:
        return descriptor(
            (int)result < 0 ? -1 : polled((const struct pollfd *)arguments[0], (unsigned)arguments[1]));
    case SELECTED:
        return descriptor((int)result > 0 ? selected(arguments) : -1);
    default:
        return before;
    }
}
