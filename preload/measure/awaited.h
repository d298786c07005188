/* Names what a wait was for. The work is done only once a call has really blocked. */
#ifndef PMCB_MEASURE_AWAITED_H
#define PMCB_MEASURE_AWAITED_H

#include "state/thread.h"

enum { AWAITED_MAX_BYTES = 3 * VARINT_MAX_BYTES };

/* Adds the last fields of a DETAIL_WAIT, if the call at `node` said what it was waiting for. */
uint8_t *put_awaited(uint8_t *out, struct thread *thread, uint32_t node);

#endif
