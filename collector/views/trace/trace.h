/* The exports that show a recording along time. */
#ifndef PMCB_VIEWS_TRACE_H
#define PMCB_VIEWS_TRACE_H

#include "views/export.h"

bool perfetto_write(const struct export_request *request, FILE *out);
bool chrome_write(const struct export_request *request, FILE *out);

#endif
