/* Other readings of the recording that the page can switch to. Each is what an option of the reports gives.
 */
#ifndef PMCB_HTML_VARIANTS_H
#define PMCB_HTML_VARIANTS_H

#include "views/export.h"
#include "views/html/sources.h"

struct variants *variants_find(const struct export_request *request, const struct sources *sources);
void variants_free(struct variants *variants);

/* The key "variants". */
void variants_write_list(const struct variants *variants, struct json *json);

/* The parts "sums-N" and "times-N" of variant N. */
bool variants_write_parts(const struct variants *variants, FILE *out);

#endif
