/*
 * The owner of an arena can cut it short, or point us at a hole in a full tmpfs. Touching either is
 * SIGBUS; while an arena is watched here, such pages read as zeros instead.
 */
#ifndef PMCB_TRUNCATION_H
#define PMCB_TRUNCATION_H

#include "common/pages.h"

void survive_truncation(struct arena *arena);
void forget_truncation(struct arena *arena);

#endif
