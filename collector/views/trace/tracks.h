/* Makes tracks as they are needed, with ids that do not clash across hosts and pid namespaces. */
#ifndef PMCB_VIEWS_TRACE_TRACKS_H
#define PMCB_VIEWS_TRACE_TRACKS_H

#include "analysis/kernel/kernel.h"
#include "views/trace/sink.h"

struct tracks;

struct tracks *tracks_new(const struct profile *profile, const struct kernel_trace *kernel,
                          struct sink *sink);
void tracks_free(struct tracks *tracks);

const struct track *track_of_thread(struct tracks *tracks, uint32_t index);
const struct track *track_of_task(struct tracks *tracks, uint32_t index);

/* `copy` tells apart lanes of one name. */
const struct track *track_under(struct tracks *tracks, const struct track *parent, enum track_kind kind,
                                const char *name, uint32_t copy);

#endif
