/* `pmcb diff --html` */
#ifndef PMCB_HTML_DIFF_PAGE_H
#define PMCB_HTML_DIFF_PAGE_H

#include "views/diff/diff.h"

void diff_page_write(const struct diff *diff, FILE *out);

#endif
