/* `pmcb export --format html` */
#ifndef PMCB_HTML_H
#define PMCB_HTML_H

#include "views/export.h"

bool html_write(const struct export_request *request, FILE *out);

#endif
