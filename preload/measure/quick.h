/* Readings that need only the clock: nothing else has changed, or a ring would have moved. */
#ifndef PMCB_QUICK_H
#define PMCB_QUICK_H

#include "measure/meter.h"

/* These two are called busy, and end that. */

/* A probe takes the time last of all, and leaves its books for the next boundary. */
void quick_begin_probe(struct thread *thread);

/* Ends an exact segment or a probe of node `from`, and plans the next; `to` is on top now. */
void quick_end_segment(struct thread *thread, uint64_t cycles, enum record_shape shape, uint32_t from,
                       uint32_t to);

/* The books of the unread stretch that ended when a probe of `node` began, for a full reading that ends the
 * probe. */
void quick_end_unread(struct thread *thread, uint32_t node);

#endif
