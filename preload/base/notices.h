/* What the shim has to tell the user. */
#ifndef PMCB_BASE_NOTICES_H
#define PMCB_BASE_NOTICES_H

#include "common/settings.h"
#include <stdatomic.h>

enum { MAX_NOTICES = 8 };

extern struct notices {
    _Atomic uint32_t count, stored;
    char text[MAX_NOTICES][MESSAGE_BYTES];
} notices;

/* Adds a sentence to the report. Runs aside. */
void notice(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* One line on stderr. */
void say(const char *text, const char *ending);

#endif
