#include "views/ratios.h"
#include "base/arrays.h"
#include "common/event_pairs.h"
#include "common/event_presets.h"
#include <math.h>
#include <stdio.h>
#include <string.h>

/* The set that holds only the event of this name and these modifiers, or else the empty one. */
static event_set find(const struct profile *profile, const char *name, const char *modifiers)
{
    for (unsigned event = 0; name && event < profile->event_count; event++)
        if (event_is_named(profile->events[event].name, name, modifiers))
            return 1U << event;
    return 0;
}

static void offer(struct ratios *ratios, struct ratio ratio, const char *stem, const char *suffix,
                  const char *modifiers)
{
    if (!ratio.added || !ratio.divided_by || ratios->count == PROFILE_MAX_EVENTS)
        return;
    snprintf(ratio.name, sizeof ratio.name, "%s%s%.16s", stem, suffix, modifiers);
    ratio.numerator = (unsigned)__builtin_ctz(ratio.added);
    ratio.denominator = (unsigned)__builtin_ctz(ratio.divided_by);
    for (const struct ratio *earlier = ratios->each; earlier < END_OF(ratios->each, ratios->count); earlier++)
        if (strcmp(earlier->name, ratio.name) == 0)
            return;
    ratios->each[ratios->count++] = ratio;
}

static void offer_pair(const struct profile *profile, struct ratios *ratios, unsigned event,
                       const struct event_pair *pair, const char *modifiers)
{
    static const char *const suffixes[] = {
        [PAIR_QUOTIENT] = "", [PAIR_STALLS] = "-stall-rate", [PAIR_MISSES] = "-miss-rate"};
    struct ratio ratio = {.added = 1U << event,
                          .divided_by = find(profile, pair->denominator, modifiers),
                          .kind = pair->kind == PAIR_QUOTIENT ? RATIO_PLAIN : RATIO_SHARE};
    if (ratio.divided_by || pair->kind != PAIR_MISSES) {
        offer(ratios, ratio, pair->stem, suffixes[pair->kind], modifiers);
        return;
    }
    ratio.divided_by = find(profile, "instructions", modifiers);
    ratio.kind = RATIO_PER_THOUSAND;
    offer(ratios, ratio, pair->stem, "-MPKI", modifiers);
}

/* Each CPU counts some of the four kinds of slot. The one that it does not is what the others leave. */
static void offer_topdown(const struct profile *profile, struct ratios *ratios, const char *modifiers)
{
    event_set slots = find(profile, TOPDOWN_SLOTS, modifiers),
              retiring = find(profile, TOPDOWN_RETIRING, modifiers),
              frontend = find(profile, TOPDOWN_FRONTEND, modifiers),
              backend = find(profile, TOPDOWN_BACKEND, modifiers),
              wasted = find(profile, TOPDOWN_BAD_SPECULATION, modifiers),
              issued = find(profile, TOPDOWN_ISSUED, modifiers),
              recovery = find(profile, TOPDOWN_RECOVERY, modifiers);
    if (!slots && frontend && backend && wasted)
        slots = retiring | wasted | frontend | backend;
    struct ratio share = {.divided_by = slots, .kind = RATIO_SHARE}, speculation = share, back = share;
    if (wasted) {
        speculation.added = wasted;
    } else if (issued && (recovery || backend)) {
        speculation.added = issued | recovery;
        speculation.subtracted = retiring;
    } else if (frontend && backend) {
        speculation.added = slots;
        speculation.subtracted = retiring | frontend | backend;
    }
    if (backend) {
        back.added = backend;
    } else if (frontend && issued && recovery) {
        back.added = slots;
        back.subtracted = frontend | issued | recovery;
    }
    share.added = retiring;
    offer(ratios, share, "retiring", "", modifiers);
    offer(ratios, speculation, "bad-speculation", "", modifiers);
    share.added = frontend;
    offer(ratios, share, "frontend-bound", "", modifiers);
    offer(ratios, back, "backend-bound", "", modifiers);
}

void ratios_find(const struct profile *profile, struct ratios *ratios)
{
    ratios->count = 0;
    for (unsigned event = 0; event < profile->event_count; event++) {
        const char *name = profile->events[event].name, *modifiers;
        for (const struct event_pair *pair = event_pairs; pair->numerator; pair++)
            if ((modifiers = event_modifiers_as(name, pair->numerator)))
                offer_pair(profile, ratios, event, pair, modifiers);
        if ((modifiers = event_modifiers_as(name, TOPDOWN_RETIRING)))
            offer_topdown(profile, ratios, modifiers);
    }
}

static double sum_of(event_set events, const uint64_t *values)
{
    double sum = 0;
    for (; values && events; events &= events - 1)
        sum += (double)values[__builtin_ctz(events)];
    return sum;
}

double ratio_value(const struct ratio *ratio, event_set counted, const uint64_t *costs,
                   const uint64_t *errors)
{
    if ((ratio->added | ratio->subtracted | ratio->divided_by) & ~counted)
        return NAN;
    double denominator = sum_of(ratio->divided_by, costs);
    if (denominator <= 2 * sum_of(ratio->divided_by, errors))
        return NAN;
    double numerator = fmax(sum_of(ratio->added, costs) - sum_of(ratio->subtracted, costs), 0);
    return (ratio->kind == RATIO_PER_THOUSAND ? 1000 : 1) * numerator / denominator;
}

struct figure ratio_format(const struct ratio *ratio, double value)
{
    if (!isfinite(value) || ratio->kind == RATIO_SHARE)
        return format_percent(value);
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%.2f", value);
    return figure;
}
