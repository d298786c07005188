#include "views/ratios.h"
#include "base/memory.h"
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

/* Each miss event, its stem in the ratio's name, and the accesses that it is a share of. */
static const struct {
    const char *misses, *stem, *accesses;
} miss_events[] = {
    {"cache-misses", "cache", "cache-references"},
    {"branch-misses", "branch", "branches"},
#define CACHE(name)                                         \
    {name "-load-misses", name "-load", name "-loads"},     \
    {                                                       \
        name "-store-misses", name "-store", name "-stores" \
    }
    CACHE("L1-dcache"),
    CACHE("L1-icache"),
    CACHE("LLC"),
    CACHE("dTLB"),
    CACHE("iTLB"),
    CACHE("branch"),
    CACHE("node"),
#undef CACHE
};

static const char *const aliases[][2] = {
    {"cycles", "cpu-cycles"},           {"cycles", "cpu_cycles"},
    {"cycles", "unhalted_core_cycles"}, {"instructions", "instructions_retired"},
    {"instructions", "inst_retired"},   {"branches", "branch-instructions"},
};

/* User mode is the default, so "cycles" pairs with "instructions:u". */
static const char *modifiers_of(const char *event)
{
    const char *modifiers = event + strcspn(event, ":");
    return strcasecmp(modifiers, ":u") == 0 ? "" : modifiers;
}

static bool is_spelled(const char *event, const char *name)
{
    size_t length = strcspn(event, ":");
    return strlen(name) == length && strncasecmp(event, name, length) == 0;
}

static bool is_event(const char *event, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(aliases); i++)
        if (strcmp(aliases[i][0], name) == 0 && is_spelled(event, aliases[i][1]))
            return true;
    return is_spelled(event, name);
}

/* Adds the ratio if the profile has the denominator, counted in the same modes. */
static bool offer(const struct profile *profile, struct ratios *ratios, unsigned numerator,
                  const char *denominator, const char *stem, const char *suffix, enum ratio_kind kind)
{
    const char *modifiers = modifiers_of(profile->events[numerator].name);
    for (unsigned event = 0; event < profile->event_count; event++) {
        const char *name = profile->events[event].name;
        if (!is_event(name, denominator) || strcasecmp(modifiers_of(name), modifiers) != 0)
            continue;
        struct ratio *ratio = &ratios->each[ratios->count];
        *ratio = (struct ratio){.numerator = numerator, .denominator = event, .kind = kind};
        snprintf(ratio->name, sizeof ratio->name, "%s%s%.16s", stem, suffix, modifiers);
        for (const struct ratio *earlier = ratios->each; earlier < ratio; earlier++)
            if (strcmp(earlier->name, ratio->name) == 0)
                return true;
        ratios->count++;
        return true;
    }
    return false;
}

void ratios_find(const struct profile *profile, struct ratios *ratios)
{
    ratios->count = 0;
    for (unsigned event = 0; event < profile->event_count; event++) {
        const char *name = profile->events[event].name;
        if (is_event(name, "instructions"))
            offer(profile, ratios, event, "cycles", "IPC", "", RATIO_PLAIN);
        if (is_event(name, "stalled-cycles-frontend"))
            offer(profile, ratios, event, "cycles", "frontend", "-stall-rate", RATIO_SHARE);
        if (is_event(name, "stalled-cycles-backend"))
            offer(profile, ratios, event, "cycles", "backend", "-stall-rate", RATIO_SHARE);
        for (size_t i = 0; i < COUNT_OF(miss_events); i++) {
            const char *stem = miss_events[i].stem;
            if (is_event(name, miss_events[i].misses) &&
                !offer(profile, ratios, event, miss_events[i].accesses, stem, "-miss-rate", RATIO_SHARE))
                offer(profile, ratios, event, "instructions", stem, "-MPKI", RATIO_PER_THOUSAND);
        }
    }
}

double ratio_value(const struct ratio *ratio, event_set counted, const uint64_t *costs,
                   const uint64_t *errors)
{
    if (!event_set_has(counted, ratio->numerator) || !event_set_has(counted, ratio->denominator))
        return NAN;
    double denominator = (double)costs[ratio->denominator];
    if (denominator <= (errors ? 2 * (double)errors[ratio->denominator] : 0))
        return NAN;
    return (ratio->kind == RATIO_PER_THOUSAND ? 1000 : 1) * (double)costs[ratio->numerator] / denominator;
}

struct figure ratio_format(const struct ratio *ratio, double value)
{
    if (!isfinite(value) || ratio->kind == RATIO_SHARE)
        return format_percent(value);
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%.2f", value);
    return figure;
}
