#include "common/event_pairs.h"
#include "common/system.h"
#include <string.h>
#include <strings.h>

#define MISSES(misses, accesses, stem) {misses, accesses, stem, PAIR_MISSES},
#define CACHE(name)                                          \
    MISSES(name "-load-misses", name "-loads", name "-load") \
    MISSES(name "-store-misses", name "-stores", name "-store")
#define INTEL_LEVELS(loads, event)                          \
    MISSES(event ":L1_MISS", loads ":ALL_LOADS", "L1-load") \
    MISSES(event ":L2_MISS", event ":L1_MISS", "L2-load")   \
    MISSES(event ":L3_MISS", event ":L2_MISS", "L3-load")

/* clang-format off */
const struct event_pair event_pairs[] = {
    {"instructions", "cycles", "IPC", PAIR_QUOTIENT},
    {"stalled-cycles-frontend", "cycles", "frontend", PAIR_STALLS},
    {"stalled-cycles-backend", "cycles", "backend", PAIR_STALLS},
    MISSES("cache-misses", "cache-references", "cache")
    MISSES("branch-misses", "branches", "branch")
    CACHE("L1-dcache") CACHE("L1-icache") CACHE("LLC") CACHE("dTLB") CACHE("iTLB") CACHE("branch") CACHE("node")

    INTEL_LEVELS("MEM_INST_RETIRED", "MEM_LOAD_RETIRED")
    INTEL_LEVELS("MEM_UOPS_RETIRED", "MEM_LOAD_UOPS_RETIRED")
    MISSES("DTLB_LOAD_MISSES:WALK_COMPLETED", NULL, "dTLB-load")
    MISSES("DTLB_STORE_MISSES:WALK_COMPLETED", NULL, "dTLB-store")
    MISSES("ITLB_MISSES:WALK_COMPLETED", NULL, "iTLB")

    /* arm */
    MISSES("l1d_cache_refill", "l1d_cache", "L1-dcache")
    MISSES("l2d_cache_refill", "l2d_cache", "L2")
    MISSES("br_mis_pred_retired", "br_retired", "branch")
    MISSES("dtlb_walk", NULL, "dTLB")
    MISSES("itlb_walk", NULL, "iTLB")
    {0},
};
/* clang-format on */

static const char *const aliases[][2] = {
    {"cycles", "cpu-cycles"},
    {"cycles", "cpu_cycles"},
    {"cycles", "unhalted_core_cycles"},
    {"instructions", "instructions_retired"},
    {"instructions", "inst_retired"},
    {"branches", "branch-instructions"},
    {"stalled-cycles-frontend", "idle-cycles-frontend"},
    {"stalled-cycles-backend", "idle-cycles-backend"},
};

static const char *modifiers_after(const char *spelled, const char *name)
{
    size_t length = strlen(name);
    if (strncasecmp(spelled, name, length) != 0 || (spelled[length] && spelled[length] != ':'))
        return NULL;
    return strcasecmp(spelled + length, ":u") ? spelled + length : "";
}

const char *event_modifiers_as(const char *spelled, const char *name)
{
    const char *modifiers = modifiers_after(spelled, name);
    for (size_t i = 0; !modifiers && i < COUNT_OF(aliases); i++)
        if (!strcmp(aliases[i][0], name))
            modifiers = modifiers_after(spelled, aliases[i][1]);
    return modifiers;
}

bool event_is_named(const char *spelled, const char *name, const char *modifiers)
{
    const char *own = event_modifiers_as(spelled, name);
    return own && !strcasecmp(own, modifiers);
}
