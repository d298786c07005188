/* Errors that the caller decides how to show. */
#ifndef PMCB_FORMAT_EXPLAIN_H
#define PMCB_FORMAT_EXPLAIN_H

#include "base/error.h"
#include "common/settings.h"

/* Formats one line into `error`. Its value is false, for `return explain(...)`. */
#define explain(error, ...) (write_explanation(error, __VA_ARGS__), failed())
void write_explanation(char error[MESSAGE_BYTES], const char *format, ...) PRINTF_LIKE(2);

#endif
