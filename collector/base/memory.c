#include "base/memory.h"
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void out_of_memory(void)
{
    die("out of memory; free some, or raise the limit that `ulimit -v` shows");
}

static void *checked(void *memory)
{
    if (!memory)
        out_of_memory();
    return memory;
}

void *xmalloc(size_t size)
{
    return checked(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size ? size : 1));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
    return checked(reallocarray(old, count ? count : 1, size ? size : 1));
}

char *xstrdup(const char *text)
{
    return checked(strdup(text));
}

char *xstrndup(const char *text, size_t limit)
{
    return checked(strndup(text, limit));
}

char *xvasprintf(const char *format, va_list arguments)
{
    char *text;
    return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return text;
}

/* The capacity is the next power of two, so it need not be stored. */
void *grow_for_append(void *array, size_t count, size_t size)
{
    if ((count & (count - 1)) == 0)
        array = xreallocarray(array, count ? 2 * count : 1, size);
    memset((char *)array + count * size, 0, size);
    return array;
}
