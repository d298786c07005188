#include "base/error.h"
#include "base/progress.h"
#include "base/text.h"
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LINE_BYTES = 8192 };

static _Thread_local unsigned holders;
static _Thread_local char held[LINE_BYTES];
static int status_on_failure = STATUS_ERROR;

/* Allocates nothing, so that it can report a lack of memory. */
__attribute__((format(printf, 1, 0))) static void print_line(const char *format, va_list arguments)
{
    int saved_errno = errno;
    char raw[LINE_BYTES], safe[LINE_BYTES];
    vsnprintf(raw, sizeof raw, format, arguments);
    text_escape_into(safe, sizeof safe, raw);
    progress_clear();
    fprintf(stderr, "pmcb: %s\n", safe);
    errno = saved_errno;
}

void notice(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
}

void print_failure(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char line[LINE_BYTES]; /* an argument may be the line that is held */
    if (holders && vsnprintf(line, sizeof line, format, arguments) >= 0)
        memcpy(held, line, sizeof held);
    else
        print_line(format, arguments);
    va_end(arguments);
}

void failures_hold(void)
{
    holders++;
    *held = '\0';
}

const char *failures_release(void)
{
    holders--;
    return held;
}

void die(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
    exit(status_on_failure);
}

int failure_status(void)
{
    return status_on_failure;
}

void set_failure_status(int status)
{
    status_on_failure = status;
}
