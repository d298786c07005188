/* Allocation that ends the program with a message rather than return NULL. Include before uthash. */
#ifndef PMCB_MEMORY_H
#define PMCB_MEMORY_H

#include "base/error.h"
#include <stdarg.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

_Noreturn void out_of_memory(void);

#undef uthash_fatal
#undef utarray_oom
#undef utstring_oom
#define uthash_fatal(message) out_of_memory()
#define utarray_oom() out_of_memory()
#define utstring_oom() out_of_memory()

#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

NEVER_NULL void *xmalloc(size_t size);
NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xreallocarray(void *old, size_t count, size_t size);
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL char *xstrndup(const char *text, size_t limit);
NEVER_NULL char *xasprintf(const char *format, ...) PRINTF_LIKE(1);
NEVER_NULL char *xvasprintf(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

/* Adds a zeroed element to an array that starts as NULL and grows only this way; gives its address. */
#define APPEND(array, count) \
    ((array) = grow_for_append((array), (count), sizeof(__typeof__(*(array)))), &(array)[(count)++])
NEVER_NULL void *grow_for_append(void *array, size_t count, size_t size);

#endif
