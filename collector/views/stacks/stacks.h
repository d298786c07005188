/* The exports that hold costs by call path, and no timeline. */
#ifndef PMCB_STACKS_H
#define PMCB_STACKS_H

#include "views/export.h"

bool folded_write(const struct export_request *request, FILE *out);
bool pprof_write(const struct export_request *request, FILE *out);
bool callgrind_write(const struct export_request *request, FILE *out);

#endif
