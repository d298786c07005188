#include "doctor/catalogue.h"
#include "base/memory.h"
#include <dlfcn.h>
#include <errno.h>
#include <perfmon/pfmlib.h>
#include <string.h>
#include <unistd.h>

/* libpfm4 describes perf's generic events only by repeating their names. */
static const char *const hardware_descriptions[] = {
    [PERF_COUNT_HW_CPU_CYCLES] = "CPU cycles, at whatever frequency the core runs",
    [PERF_COUNT_HW_INSTRUCTIONS] = "Instructions retired",
    [PERF_COUNT_HW_CACHE_REFERENCES] = "Cache accesses, usually of the last level",
    [PERF_COUNT_HW_CACHE_MISSES] = "Cache misses, usually of the last level",
    [PERF_COUNT_HW_BRANCH_INSTRUCTIONS] = "Branches retired",
    [PERF_COUNT_HW_BRANCH_MISSES] = "Branches mispredicted",
    [PERF_COUNT_HW_BUS_CYCLES] = "Bus cycles",
    [PERF_COUNT_HW_STALLED_CYCLES_FRONTEND] = "Cycles stalled on fetching and decoding",
    [PERF_COUNT_HW_STALLED_CYCLES_BACKEND] = "Cycles stalled on executing and retiring",
    [PERF_COUNT_HW_REF_CPU_CYCLES] = "CPU cycles at a fixed reference frequency",
};

static const char *const software_descriptions[] = {
    [PERF_COUNT_SW_CPU_CLOCK] = "Time on a CPU in ns, by that CPU's clock",
    [PERF_COUNT_SW_TASK_CLOCK] = "Time on a CPU in ns, by the task's clock",
    [PERF_COUNT_SW_PAGE_FAULTS] = "Page faults",
    [PERF_COUNT_SW_CONTEXT_SWITCHES] = "Context switches",
    [PERF_COUNT_SW_CPU_MIGRATIONS] = "Moves to another CPU",
    [PERF_COUNT_SW_PAGE_FAULTS_MIN] = "Page faults that needed no I/O",
    [PERF_COUNT_SW_PAGE_FAULTS_MAJ] = "Page faults that waited for I/O",
    [PERF_COUNT_SW_ALIGNMENT_FAULTS] = "Unaligned accesses that the kernel fixed up",
    [PERF_COUNT_SW_EMULATION_FAULTS] = "Instructions that the kernel emulated",
};

static char *describe_cache_event(uint64_t config)
{
    static const char *const caches[] = {
        "level 1 data cache", "level 1 instruction cache", "last-level cache", "data TLB",
        "instruction TLB",    "branch predictor",          "local NUMA node"};
    static const char *const operations[] = {"Loads", "Stores", "Prefetches"};
    return xasprintf("%s that %s the %s", operations[(config >> 8 & 0xff) % COUNT_OF(operations)],
                     config >> 16 == PERF_COUNT_HW_CACHE_RESULT_MISS ? "missed" : "accessed",
                     caches[(config & 0xff) % COUNT_OF(caches)]);
}

static struct named_event describe_generic(const struct event *event)
{
    struct named_event named = {.name = xstrdup(event->name)};
    if (event->type == PERF_TYPE_HW_CACHE) {
        named.kind = "cache";
        named.description = describe_cache_event(event->config);
    } else if (event->type == PERF_TYPE_HARDWARE) {
        named.kind = "hardware";
        named.description = xstrdup(
            event->config < COUNT_OF(hardware_descriptions) ? hardware_descriptions[event->config] : "");
    } else {
        named.kind = "software";
        named.description = xstrdup(
            event->config < COUNT_OF(software_descriptions) ? software_descriptions[event->config] : "");
    }
    return named;
}

static bool parse_one(const char *name, struct event *event, char reason[MESSAGE_BYTES])
{
    struct event_list list;
    if (!events_parse(&list, name, reason) || list.count != 1)
        return false;
    *event = list.events[0];
    return true;
}

/* An alias follows the name that it stands for. */
static void add_generic_events(struct catalogue *catalogue)
{
    struct event event, previous = {.type = UINT32_MAX};
    char reason[MESSAGE_BYTES];
    for (unsigned i = 0; event_builtin_name(i); i++) {
        if (!parse_one(event_builtin_name(i), &event, reason))
            continue;
        if (catalogue->count && event.type == previous.type && event.config == previous.config)
            catalogue->events[catalogue->count - 1].alias = xstrdup(event.name);
        else
            *APPEND(catalogue->events, catalogue->count) = describe_generic(&event);
        previous = event;
    }
}

#define FOR_EACH_LIBPFM_FUNCTION(X) \
    X(initialize) X(get_pmu_info) X(get_event_next) X(get_event_info) X(get_event_attr_info)

struct libpfm {
#define X(name) __typeof__(pfm_##name) *(name);
    FOR_EACH_LIBPFM_FUNCTION(X)
#undef X
};

static bool load_libpfm(struct libpfm *pfm)
{
    void *library = dlopen("libpfm.so.4", RTLD_NOW | RTLD_LOCAL);
#define X(name) &&(pfm->name = dlsym(library, "pfm_" #name))
    return library FOR_EACH_LIBPFM_FUNCTION(X);
#undef X
}

static void add_model_event(struct catalogue *catalogue, char *name, char *description)
{
    *APPEND(catalogue->events, catalogue->count) =
        (struct named_event){.name = name, .description = description, .kind = "model"};
}

/* An event with unit masks is listed once for each, since it usually cannot be counted without one. */
static void add_with_masks(struct catalogue *catalogue, const struct libpfm *pfm, const char *prefix,
                           int index)
{
    pfm_event_info_t event = {.size = sizeof event};
    size_t before = catalogue->count;
    if (pfm->get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
        return;
    for (int i = 0; i < event.nattrs; i++) {
        pfm_event_attr_info_t mask = {.size = sizeof mask};
        if (pfm->get_event_attr_info(index, i, PFM_OS_NONE, &mask) == PFM_SUCCESS &&
            mask.type == PFM_ATTR_UMASK)
            add_model_event(catalogue, xasprintf("%s%s:%s", prefix, event.name, mask.name),
                            xasprintf("%s: %s", event.desc ?: "", mask.desc ?: ""));
    }
    if (catalogue->count == before)
        add_model_event(catalogue, xasprintf("%s%s", prefix, event.name), xstrdup(event.desc ?: ""));
}

/* Only a core's own PMU can count for one thread. */
static void add_model_events(struct catalogue *catalogue)
{
    struct libpfm pfm;
    catalogue->lacks_libpfm = !load_libpfm(&pfm);
    if (catalogue->lacks_libpfm || pfm.initialize() != PFM_SUCCESS)
        return;
    pfm_pmu_info_t *cores = NULL;
    size_t count = 0;
    for (int id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
        pfm_pmu_info_t pmu = {.size = sizeof pmu};
        if (pfm.get_pmu_info(id, &pmu) == PFM_SUCCESS && pmu.is_present && pmu.type == PFM_PMU_TYPE_CORE)
            *APPEND(cores, count) = pmu;
    }
    for (size_t i = 0; i < count; i++) {
        char *prefix = count == 1 || cores[i].is_dfl ? xstrdup("") : xasprintf("%s::", cores[i].name);
        for (int index = cores[i].first_event; index != -1; index = pfm.get_event_next(index))
            add_with_masks(catalogue, &pfm, prefix, index);
        free(prefix);
    }
    free(cores);
}

struct catalogue catalogue_load(void)
{
    struct catalogue catalogue = {0};
    add_generic_events(&catalogue);
    add_model_events(&catalogue);
    return catalogue;
}

void catalogue_free(struct catalogue *catalogue)
{
    for (size_t i = 0; i < catalogue->count; i++) {
        free(catalogue->events[i].name);
        free(catalogue->events[i].alias);
        free(catalogue->events[i].description);
    }
    free(catalogue->events);
}

static int open_first_kind(const struct event *event)
{
    struct perf_event_attr attrs[MAX_CORE_KINDS];
    event_attrs(event, attrs);
    return event_open(&attrs[0], -1);
}

int event_open_by_name(const char *name)
{
    struct event event;
    char reason[MESSAGE_BYTES];
    return parse_one(name, &event, reason) ? open_first_kind(&event) : -EINVAL;
}

bool event_opens(const char *name, char reason[MESSAGE_BYTES])
{
    struct event event;
    if (!parse_one(name, &event, reason))
        return false;
    int fd = open_first_kind(&event);
    if (fd < 0)
        event_explain_failure(-fd, event.kernel, reason);
    else
        close(fd);
    return fd >= 0;
}
