/* What the terminal and the page both say of a comparison. */
#ifndef PMCB_DIFF_WORDING_H
#define PMCB_DIFF_WORDING_H

#include "base/terminal.h"
#include "base/units.h"
#include "views/diff/diff.h"

/* True if the machine's drift is large enough for each change to be shown without it too. */
bool diff_allows_for_drift(const struct comparison *comparison);

/* Follows an event's name, to say how its compared total differs from the measured one. */
const char *diff_event_suffix(const char *event);

struct figure diff_growth(double difference, double old); /* +12.3%, x14.0, new */
struct figure diff_noise(const struct comparison *comparison, const struct change *change);
const char *diff_verdict(const struct diff_row *row, bool is_time);

/* The caller frees it. */
char *diff_label(const struct compared_function *function);

/* The caveats, and then the conclusion, a sentence or two at a time. */
typedef void diff_remark(void *context, enum style style, const char *text);
void diff_remarks(const struct diff *diff, const struct diff_row *rows, size_t count, diff_remark *hear,
                  void *context);

#endif
