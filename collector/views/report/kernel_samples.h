/* The part of `pmcb report --kernel` that comes from samples. */
#ifndef PMCB_REPORT_KERNEL_SAMPLES_H
#define PMCB_REPORT_KERNEL_SAMPLES_H

#include "analysis/kernel/samples.h"
#include "views/report/report.h"

/* Returns false if no row is wanted. */
bool kernel_samples_print(const struct report *report, FILE *out);

/* Writes the key "samples". */
void kernel_samples_write_json(const struct report *report, struct json *json);

#endif
