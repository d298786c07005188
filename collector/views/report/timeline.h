/* The views that draw on the timeline and on ftrace. They need report_load_kernel() first. */
#ifndef PMCB_REPORT_TIMELINE_H
#define PMCB_REPORT_TIMELINE_H

#include "views/report/report.h"

bool waits_print(const struct report *report, FILE *out);
bool markers_print(const struct report *report, FILE *out); /* also needs report_load_markers() */
bool windows_print(const struct report *report, FILE *out);
bool kernel_print(const struct report *report, FILE *out);

/* Each writes one key of the report's object. */
void waits_write_json(const struct report *report, struct json *json);
void markers_write_json(const struct report *report, struct json *json);
void windows_write_json(const struct report *report, struct json *json);
void kernel_write_json(const struct report *report, struct json *json);

/* Whether --filter and --module let a path through. It may be the root or NO_INDEX. */
bool report_wants_path(const struct report *report, uint32_t path);

/* "main > load", or `otherwise` for the root and NO_INDEX. The caller frees it. */
char *report_path_text(const struct report *report, uint32_t path, const char *otherwise);

/* Says under a table how many rows it left out, if any. */
void report_say_left_out(const struct report *report, size_t shown, size_t count, FILE *out);

#endif
