/* What the rows of `pmcb report --waits` waited for. */
#ifndef PMCB_REPORT_WAIT_OBJECTS_H
#define PMCB_REPORT_WAIT_OBJECTS_H

#include "analysis/kernel/waits.h"
#include "views/report/report.h"

/* A table of the longest, over all the rows. Prints nothing if there are none. */
void wait_objects_print(const struct report *report, const struct waits *waits, FILE *out);

/* The key "objects", if there are any. */
void wait_objects_write_json(const struct wait_objects *objects, struct json *json);

#endif
