/* Functions that a recording knows apart from its call paths: those only counted, and those declined. */
#ifndef PMCB_ANALYSIS_TIERS_H
#define PMCB_ANALYSIS_TIERS_H

#include "analysis/profile/thread_reader.h"

/* While scanning: takes note of the reader's latest node, if it is of these kinds. */
void tiers_note_node(struct profile *profile, const struct thread_reader *reader,
                     const struct stored_node *row);

/* Once functions are numbered: gives them their flags, and lists the declined ones. */
void tiers_settle(struct profile *profile);

#endif
