/* One-line messages on stderr. Users' text in them is made safe for a terminal. */
#ifndef PMCB_ERROR_H
#define PMCB_ERROR_H

#include <stdbool.h>

#define PRINTF_LIKE(n) __attribute__((format(printf, n, (n) + 1)))

enum exit_status {
    STATUS_OK = 0,
    STATUS_REGRESSION = 1,
    STATUS_ERROR = 2,
    /* With a command to run, as env(1): */
    STATUS_OWN_FAILURE = 125,
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
};

/* Prints "pmcb: " and a line that the user should know about. Keeps errno. */
void notice(const char *format, ...) PRINTF_LIKE(1);

/* The same for an error, which names the cause and the fix. Its value is false, for `return fail(...)`. */
#define fail(...) (print_failure(__VA_ARGS__), failed())
void print_failure(const char *format, ...) PRINTF_LIKE(1);

/*
 * For a caller that expects a failure, or shows it in its own way: fail() prints nothing between these two,
 * which may nest. The second gives the last line that was held, or ""; it lasts until the next hold.
 */
void failures_hold(void);
const char *failures_release(void);

static inline bool failed(void)
{
    return false;
}

/* Prints the line and exits with failure_status(). Only for a lack of memory or descriptors. */
_Noreturn void die(const char *format, ...) PRINTF_LIKE(1);

/* STATUS_ERROR, unless that could be mistaken for the status of a command that we run. */
int failure_status(void);
void set_failure_status(int status);

#endif
