/* All that a profile's page is made from. */
#ifndef PMCB_HTML_SOURCES_H
#define PMCB_HTML_SOURCES_H

#include "analysis/kernel/markers.h"
#include "analysis/kernel/waits.h"
#include "analysis/timeline/distribution.h"
#include "base/json.h"
#include "base/progress.h"

struct sources {
    const struct profile *profile;
    const struct kernel_trace *kernel;
    const struct markers *markers;
    const struct waits *waits;
    const struct distributions *distributions;

    uint64_t origin;      /* the page's time 0, on the first run's clock */
    uint32_t *page_paths; /* for each path, its number in the page, or NO_INDEX if it is left out */
    size_t paths_left_out;
};

/* `run` may be NO_INDEX. */
static inline uint64_t page_time(const struct sources *sources, uint32_t run, uint64_t time)
{
    if (run != NO_INDEX)
        time += (uint64_t)sources->profile->runs[run].clock_offset;
    return time > sources->origin ? time - sources->origin : 0;
}

/* Times of an unknown clock are shown only where there is nothing to mistake them for. */
static inline bool can_be_placed(const struct sources *sources, enum time_base base)
{
    return base == TIME_MONOTONIC || (base == TIME_UNALIGNED && sources->profile->thread_count == 0);
}

enum { PROGRESS_STEPS = 1000 };

/* The `progress` of a walk over the timeline. */
static inline bool show_progress(void *context, uint64_t done, uint64_t total)
{
    (void)context;
    progress_update(total ? (uint64_t)((double)done / (double)total * PROGRESS_STEPS) : 0);
    return true;
}

/* The key "paths" of the part "data", and the part "timeline". */
void html_write_paths(const struct sources *sources, struct json *json);
void html_write_timeline(const struct sources *sources, FILE *out);

/* Sets page_paths, which the caller frees, and paths_left_out. */
void html_choose_paths(struct sources *sources);

/*
 * Writes how to refer to a path in the page: its number, or -1 for NO_INDEX. One that was left out is
 * -2 - its function.
 */
void html_write_path(const struct sources *sources, struct json *json, const char *key, uint32_t path);

#endif
