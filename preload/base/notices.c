#include "base/notices.h"
#include "common/system.h"
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct notices notices;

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

void notice(const char *format, ...)
{
    char text[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    uint32_t count = notices.count;
    for (uint32_t i = 0; i < count; i++)
        if (!strcmp(notices.text[i], text))
            return;
    if (count == MAX_NOTICES || !atomic_compare_exchange_strong(&notices.count, &count, count + 1))
        return;
    memcpy(notices.text[count], text, sizeof text);
}
