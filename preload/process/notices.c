#include "common/system.h"
#include "process/process.h"
#include "tree/map.h"
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void say(const char *text, const char *ending)
{
    char line[2 * MESSAGE_BYTES];
    size_t length = least((size_t)snprintf(line, sizeof line, "pmcb: %s%s\n", text, ending), sizeof line - 1);
    for (size_t i = 0; i + 1 < length; i++)
        if ((unsigned char)line[i] < ' ')
            line[i] = '?';
    long status = SYS(write, 2, line, length);
    if (status == -EPIPE || status == -EFBIG) {
        /* The signal that came with the failure is still blocked, and is not the program's. */
        uint64_t ours = UINT64_C(1) << ((status == -EPIPE ? SIGPIPE : SIGXFSZ) - 1);
        SYS(rt_sigtimedwait, &ours, NULL, &(struct timespec){0}, sizeof ours);
    }
}

bool collector_is_draining(void)
{
    uint64_t seen = process.run.arena.header->collector_seen;
    return seen && excess(read_clock(CLOCK_MONOTONIC), seen) < SECOND / 2;
}

void notice(const char *format, ...)
{
    char text[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    uint32_t count = process.notice_count;
    for (uint32_t i = 0; i < count; i++)
        if (!strcmp(process.notices[i], text))
            return;
    if (count == MAX_NOTICES || !atomic_compare_exchange_strong(&process.notice_count, &count, count + 1))
        return;
    memcpy(process.notices[count], text, sizeof text);

    /* Later on, descriptor 2 may be anything. */
    uint64_t bit = UINT64_C(1) << hash_text(text, strlen(text)) % 64;
    if (!process.is_running && !process.run.arena.header->collector_seen &&
        !(atomic_fetch_or(&process.run.arena.header->said, bit) & bit))
        say(text, "");
}
