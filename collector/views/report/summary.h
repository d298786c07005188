/* The few lines that follow a recorded command. */
#ifndef PMCB_REPORT_SUMMARY_H
#define PMCB_REPORT_SUMMARY_H

#include <stdbool.h>
#include <stdio.h>

/* Opens the recording at `path` and prints its totals, costliest functions and notices. */
bool summary_print(const char *path, FILE *out);

/* Says on stderr what kernel events it holds, and what is amiss with them, such as their clock. */
void summary_print_kernel(const char *path);

#endif
