/*
 * Values go into bins that split each power of two 32 ways. A bin also keeps the sum of its values,
 * and stands for their mean, so a cost that is the same in every call comes out exactly.
 */
#include "analysis/timeline/distribution.h"
#include "base/memory.h"
#include "base/units.h"
#include <string.h>

enum { STEP_BITS = 5, STEPS = 1 << STEP_BITS };

struct bin {
    uint64_t count, sum;
};

/* Octave 0 has a bin for each value below STEPS. */
struct sketch {
    uint64_t count, sum, min;
    uint64_t zeros;         /* in no bin: most calls have none of a rare event */
    uint64_t mildest_worst; /* the cost of the last of `worst`, which stays out of the cache */
    uint8_t first_octave, octave_count;
    struct bin **octaves; /* each made on first use */
    struct worst_call *worst;
};

struct distributions {
    const struct profile *profile;
    uint32_t only_path;
    struct sketch **sketches; /* by function and then by region: NULL, or one for each event */
    char *caveat;
    bool (*progress)(void *, uint64_t, uint64_t);
    void *context;
};

static unsigned bit_length(uint64_t value)
{
    return value ? 64 - __builtin_clzll(value) : 0;
}

__attribute__((cold, noinline)) static struct bin *make_octave(struct sketch *sketch, unsigned octave)
{
    unsigned old_first = sketch->octaves ? sketch->first_octave : octave, old_count = sketch->octave_count;
    unsigned first = octave < old_first ? octave : old_first;
    unsigned end = octave >= old_first + old_count ? octave + 1 : old_first + old_count;
    struct bin **octaves = xcalloc(end - first, sizeof *octaves);
    if (sketch->octaves)
        memcpy(octaves + old_first - first, sketch->octaves, old_count * sizeof *octaves);
    free(sketch->octaves);
    sketch->octaves = octaves;
    sketch->first_octave = first;
    sketch->octave_count = end - first;
    return octaves[octave - first] = xcalloc(STEPS, sizeof(struct bin));
}

__attribute__((noinline)) static void add_worst(struct sketch *sketch, uint64_t cost, unsigned event_count,
                                                const struct timeline_span *span)
{
    if (!sketch->worst)
        sketch->worst = xcalloc(WORST_CALLS, sizeof *sketch->worst);
    unsigned place = sketch->count < WORST_CALLS ? sketch->count : WORST_CALLS - 1;
    for (; place > 0 && sketch->worst[place - 1].cost < cost; place--)
        sketch->worst[place] = sketch->worst[place - 1];
    sketch->worst[place] = (struct worst_call){cost, span->start, span->end, span->thread, span->path, {0}};
    memcpy(sketch->worst[place].costs, span->costs, event_count * sizeof *span->costs);
    sketch->mildest_worst = sketch->worst[WORST_CALLS - 1].cost;
}

static void add_to_bin(struct sketch *sketch, uint64_t cost)
{
    /* Written without branches, which random costs would defeat. */
    unsigned octave = bit_length(cost | (STEPS - 1)) - STEP_BITS, place = octave - sketch->first_octave;
    struct bin *bins = place < sketch->octave_count ? sketch->octaves[place] : NULL;
    bins = bins ? bins : make_octave(sketch, octave);
    struct bin *bin = &bins[(cost >> (bit_length(cost | STEPS) - STEP_BITS - 1)) % STEPS];
    bin->count++;
    bin->sum += cost;
}

static void sketch_add(struct sketch *sketch, uint64_t cost, unsigned event_count,
                       const struct timeline_span *span)
{
    if (cost)
        add_to_bin(sketch, cost);
    else
        sketch->zeros++;
    if (cost > sketch->mildest_worst || sketch->count < WORST_CALLS)
        add_worst(sketch, cost, event_count, span);
    if (cost < sketch->min || !sketch->count)
        sketch->min = cost;
    sketch->count++;
    sketch->sum += cost;
}

static void *copy_of(const void *bytes, size_t size)
{
    return bytes ? memcpy(xmalloc(size), bytes, size) : NULL;
}

static void sketch_copy(struct sketch *copy, const struct sketch *sketch)
{
    *copy = *sketch;
    copy->worst = copy_of(sketch->worst, WORST_CALLS * sizeof *sketch->worst);
    copy->octaves = copy_of(sketch->octaves, sketch->octave_count * sizeof *sketch->octaves);
    for (unsigned i = 0; copy->octaves && i < sketch->octave_count; i++)
        copy->octaves[i] = copy_of(sketch->octaves[i], STEPS * sizeof(struct bin));
}

static void add_span(struct distributions *all, size_t subject, const struct timeline_span *span)
{
    const struct profile *profile = all->profile;
    if ((span->flags & (SPAN_EXACT | SPAN_UNSAMPLED)) != (SPAN_EXACT | SPAN_UNSAMPLED))
        return;
    if (!all->sketches[subject])
        all->sketches[subject] = xcalloc(profile->event_count, sizeof(struct sketch));
    struct sketch *sketches = all->sketches[subject];
    event_set counted = profile->threads[span->thread].totals.counted;

    /* Until a call has waited, the sketch of wall time serves for cpu time too. */
    if (!sketches[EVENT_CPU].count && span->costs[EVENT_CPU] == span->costs[EVENT_WALL])
        counted &= ~(1U << EVENT_CPU);
    else if (!sketches[EVENT_CPU].count)
        sketch_copy(&sketches[EVENT_CPU], &sketches[EVENT_WALL]);
    for (; counted; counted &= counted - 1)
        sketch_add(&sketches[__builtin_ctz(counted)], span->costs[__builtin_ctz(counted)],
                   profile->event_count, span);
}

static void add_call(void *context, const struct timeline_span *call)
{
    struct distributions *all = context;
    if (all->only_path == NO_INDEX || call->path == all->only_path)
        add_span(all, all->profile->paths[call->path].function, call);
}

static void add_region(void *context, const struct timeline_span *region)
{
    struct distributions *all = context;
    add_span(all, all->profile->function_count + region->region, region);
}

static bool forward_progress(void *context, uint64_t done, uint64_t total)
{
    const struct distributions *all = context;
    return !all->progress || all->progress(all->context, done, total);
}

static bool has_unsampled_calls(const struct profile *profile)
{
    bool any = profile->least_every == 1;
    for (size_t i = 0; i < profile->run_count; i++)
        any |= run_setting(&profile->runs[i], "PMCB_EXACT") != NULL;
    for (size_t i = 0; i < profile->function_count; i++)
        any |= (profile->functions[i].flags & FUNCTION_EXACT) != 0;
    return any;
}

static char *describe_losses(const struct profile *profile)
{
    if (!profile->lost)
        return NULL;
    return xasprintf("per-call figures leave out some calls: %s of the timeline %s",
                     format_percent((double)profile->lost / (double)profile->records).text,
                     profile->trimmed == profile->lost
                         ? "was trimmed from its start by the size limit, which PMCB_TIMELINE raises"
                     : profile->trimmed ? "was trimmed by the size limit or lost"
                                        : "was lost");
}

static struct distributions *compute(struct distributions settings)
{
    const struct profile *profile = settings.profile;
    struct distributions *all = xmalloc(sizeof *all);
    *all = settings;
    all->sketches = xcalloc(profile->function_count + profile->region_count, sizeof *all->sketches);
    struct timeline_visitor visitor = {
        .context = all,
        .call_end = has_unsampled_calls(profile) ? add_call : NULL,
        .region_end = profile->region_count && all->only_path == NO_INDEX ? add_region : NULL,
        .progress = forward_progress,
    };
    if (visitor.call_end || visitor.region_end) {
        timeline_walk(profile, &visitor);
        all->caveat = describe_losses(profile);
    }
    return all;
}

struct distributions *distributions_compute(const struct profile *profile,
                                            bool (*progress)(void *, uint64_t, uint64_t), void *context)
{
    return compute((struct distributions){profile, NO_INDEX, .progress = progress, .context = context});
}

struct distributions *distributions_compute_path(const struct profile *profile, uint32_t path)
{
    return compute((struct distributions){.profile = profile, .only_path = path});
}

/* The value of the `rank`th call from the cheapest, counted from 1. */
static uint64_t value_at(const struct sketch *sketch, uint64_t rank)
{
    if (sketch->count - rank < WORST_CALLS)
        return sketch->worst[sketch->count - rank].cost;
    if (rank <= sketch->zeros)
        return 0;
    rank -= sketch->zeros;
    for (unsigned octave = 0; octave < sketch->octave_count; octave++) {
        for (unsigned step = 0; sketch->octaves[octave] && step < STEPS; step++) {
            const struct bin *bin = &sketch->octaves[octave][step];
            if (rank <= bin->count) {
                uint64_t mean = bin->sum / bin->count, ceiling = sketch->mildest_worst;
                return mean < sketch->min ? sketch->min : mean < ceiling ? mean : ceiling;
            }
            rank -= bin->count;
        }
    }
    return sketch->min;
}

static bool summarise(const struct sketch *sketches, unsigned event, struct distribution *out)
{
    *out = (struct distribution){0};
    if (sketches && event == EVENT_CPU && !sketches[event].count)
        event = EVENT_WALL;
    if (!sketches || !sketches[event].count)
        return false;
    const struct sketch *sketch = &sketches[event];
    out->count = sketch->count;
    out->sum = sketch->sum;
    out->min = sketch->min;
    out->median = value_at(sketch, sketch->count - sketch->count / 2);
    out->p99 = value_at(sketch, sketch->count - sketch->count / 100);
    out->p999 = value_at(sketch, sketch->count - sketch->count / 1000);
    out->max = sketch->worst[0].cost;
    out->worst_count = sketch->count < WORST_CALLS ? sketch->count : WORST_CALLS;
    memcpy(out->worst, sketch->worst, sizeof out->worst);
    out->histogram[0] = sketch->zeros;
    for (unsigned i = 0, octave = sketch->first_octave; i < sketch->octave_count; i++, octave++)
        for (unsigned step = 0; sketch->octaves[i] && step < STEPS; step++)
            out->histogram[octave ? octave + STEP_BITS : bit_length(step)] += sketch->octaves[i][step].count;
    return true;
}

bool distribution_of_function(const struct distributions *all, uint32_t function, unsigned event,
                              struct distribution *out)
{
    return summarise(all->sketches[function], event, out);
}

bool distribution_of_region(const struct distributions *all, uint32_t region, unsigned event,
                            struct distribution *out)
{
    return summarise(all->sketches[all->profile->function_count + region], event, out);
}

const char *distributions_caveat(const struct distributions *all)
{
    return all->caveat;
}

void distributions_free(struct distributions *all)
{
    if (!all)
        return;
    for (size_t i = 0; i < all->profile->function_count + all->profile->region_count; i++) {
        for (unsigned event = 0; all->sketches[i] && event < all->profile->event_count; event++) {
            const struct sketch *sketch = &all->sketches[i][event];
            for (unsigned octave = 0; octave < sketch->octave_count; octave++)
                free(sketch->octaves[octave]);
            free(sketch->octaves);
            free(sketch->worst);
        }
        free(all->sketches[i]);
    }
    free(all->sketches);
    free(all->caveat);
    free(all);
}
