/* All that a profile's page is made from. */
#ifndef PMCB_HTML_SOURCES_H
#define PMCB_HTML_SOURCES_H

#include "analysis/kernel/markers.h"
#include "analysis/kernel/waits.h"
#include "analysis/lines/lines.h"
#include "analysis/timeline/inside.h"
#include "base/json.h"
#include "base/progress.h"

struct sources {
    const struct profile *profile;
    struct kernel_trace *kernel;
    struct markers *markers;
    struct waits *waits;
    struct line_costs lines;
    uint32_t *page_paths; /* for each path, its number in the page, or NO_INDEX if it is left out */
    size_t paths_left_out;

    struct distributions *distributions; /* these are empty until sources_measure_calls() */
    struct inside *insides;
    size_t inside_count;
};

struct sources sources_load(struct profile *profile);
void sources_measure_calls(struct sources *sources, unsigned event);
void sources_free(struct sources *sources);

/* `run` may be NO_INDEX. What came before the start is shown at the start. */
static inline uint64_t page_time(const struct sources *sources, uint32_t run, uint64_t time)
{
    int64_t since_start = profile_time(sources->profile, run, time);
    return since_start > 0 ? (uint64_t)since_start : 0;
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

/* Each of these is a part. */
void html_write_timeline(const struct sources *sources, uint64_t min_duration, FILE *out);
void html_write_times(const struct sources *sources, const char *id, FILE *out);

/* Each of these is a key: "sums", "lines" and "paths" within it, and "perCall". `find` may be NULL. */
typedef bool distribution_source(const struct distributions *all, uint32_t index, unsigned event,
                                 struct distribution *out);
void html_write_sums(const struct sources *sources, struct json *json);
void html_write_lines(const struct sources *sources, struct json *json);
void html_write_paths(const struct sources *sources, struct json *json);
void html_write_single_calls(const struct sources *sources, struct json *json, distribution_source *find,
                             uint32_t index);

/* What is not known is null. */
static inline void html_write_count(struct json *json, const char *key, bool is_known, uint64_t count)
{
    if (is_known)
        json_uint(json, key, count);
    else
        json_string(json, key, NULL);
}

void html_write_costs(const struct profile *profile, struct json *json, const char *key,
                      const uint64_t *costs, event_set counted);

/* Sets page_paths and paths_left_out. */
void html_choose_paths(struct sources *sources);

/*
 * Writes how to refer to a path in the page: its number, or -1 for NO_INDEX. One that was left out is
 * -2 - its function.
 */
void html_write_path(const struct sources *sources, struct json *json, const char *key, uint32_t path);

#endif
