/* Charges for the collector's samples, which are never trimmed. Private to analysis/. */
#ifndef PMCB_ANALYSIS_SAMPLE_CHARGES_H
#define PMCB_ANALYSIS_SAMPLE_CHARGES_H

#include "analysis/timeline/charges.h"

void samples_charge(const struct profile *profile, uint32_t thread, const struct charge_visitor *visitor);

#endif
