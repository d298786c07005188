#include "sampling/pace.h"

#include "base/memory.h"
#include "base/units.h"
#include "common/system.h"

#define CROWDED 0.5
#define CALM_TIME (100 * MILLISECOND)
enum { MAX_HALVINGS = 4, SAMPLES_BEFORE_HALVING = 2 << 20, TELLING_SAMPLES = 100 };

/* A thread whose every sample is a new path, as a compiler's is, would fill the file. */
enum { FRAMES_BEFORE_HALVING = 1 << 16 };

/* Stopping and starting the timer makes a switch several times dearer, so among many it rests. */
#define RESTLESS_RUN (30 * MICROSECOND)
#define REVIEW_TIME (4 * MILLISECOND)
enum { TELLING_SWITCHES = 100, REST_FACTOR = 16 };

void pace_rest_timer(struct pace *pace, const struct feeds *feeds, uint64_t now)
{
    uint64_t elapsed = now - pace->reviewed;
    if (elapsed < REVIEW_TIME)
        return;
    pace->is_restless = pace->switches > TELLING_SWITCHES && pace->switches * RESTLESS_RUN > pace->running;
    pace->switches = pace->running = 0;
    pace->reviewed = now;
    bool rests = pace->is_restless && (!pace->is_resting || now < pace->rest_until);
    if (rests == pace->is_resting)
        return;
    pace->rest_until = now + (REST_FACTOR - 1) * REVIEW_TIME;
    pace->is_resting = rests;
    feeds_set_ticking(feeds, !rests);
}

void pace_review(struct pace *pace, double fullness, uint64_t logged, uint64_t now)
{
    if (fullness > CROWDED) {
        pace->halvings += pace->halvings < MAX_HALVINGS;
        pace->calm_since = now;
    } else if (pace->halvings && now - pace->calm_since > CALM_TIME) {
        pace->halvings--;
        pace->calm_since = now;
    }
    pace->age_halvings = (unsigned)least(logged / SAMPLES_BEFORE_HALVING, 16);
}

bool pace_admit(struct pace *pace, struct raw_sample *sample, size_t new_frames)
{
    unsigned lowered = pace->halvings + pace->age_halvings;
    unsigned halvings = lowered + (unsigned)least(new_frames / FRAMES_BEFORE_HALVING, MAX_HALVINGS);
    pace->seen++;
    /* Not every other one, which could always pick the same of two threads. */
    if (halvings && (pace->seen * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - halvings)) {
        pace->skipped += lowered != 0;
        return false;
    }
    sample->amount <<= halvings;
    if (sample->kind <= SAMPLE_BLOCKED && pace->is_restless)
        sample->amount *= REST_FACTOR;
    return true;
}

char *pace_explain(const struct pace *pace)
{
    uint64_t unused = pace->skipped + pace->lost, all = pace->seen + pace->lost;
    if (unused < TELLING_SAMPLES || unused * 20 < all)
        return NULL;
    return xasprintf(
        "the rate of sampling was lowered, and %s of the samples were left out, because %s; totals are "
        "whole, but shares are less precise",
        format_percent((double)unused / (double)all).text,
        pace->age_halvings ? "the run was very long" : "the collector fell behind");
}
