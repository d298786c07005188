#include "doctor/catalogue.h"
#include "base/memory.h"
#include "common/event_libpfm.h"
#include "common/event_presets.h"
#include "common/event_sysfs.h"
#include <dirent.h>
#include <errno.h>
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
    } else if (event_counts_bytes(event)) {
        named.kind = "software";
        named.description =
            xstrdup(event->config == ALLOC_BYTES ? "Bytes asked of malloc, its kin and operator new"
                                                 : "Bytes that library calls read or wrote");
    } else {
        named.kind = "software";
        named.description = xstrdup(
            event->config < COUNT_OF(software_descriptions) ? software_descriptions[event->config] : "");
    }
    return named;
}

/* An alias follows the name that it stands for. */
static void add_generic_events(struct catalogue *catalogue)
{
    struct event event, previous = {.type = UINT32_MAX};
    char reason[MESSAGE_BYTES];
    for (unsigned i = 0; event_builtin_name(i); i++) {
        if (!event_parse(&event, event_builtin_name(i), reason))
            continue;
        if (catalogue->count && event.type == previous.type && event.config == previous.config)
            catalogue->events[catalogue->count - 1].alias = xstrdup(event.name);
        else
            *APPEND(catalogue->events, catalogue->count) = describe_generic(&event);
        previous = event;
    }
}

static void add_presets(struct catalogue *catalogue)
{
    for (const struct preset *preset = presets; preset->name; preset++) {
        struct event events[MAX_EVENTS];
        char *description = xstrdup(preset->description);
        for (unsigned i = 0, count = preset_expand(preset, "", events); i < count; i++) {
            char *longer = xasprintf("%s%s %s", description, i ? "," : ":", events[i].name);
            free(description);
            description = longer;
        }
        /* One entry serves for a preset and the event that it is named after. */
        struct named_event *named = catalogue->events;
        while (named < catalogue->events + catalogue->count && strcmp(named->name, preset->name) != 0)
            named++;
        if (named == catalogue->events + catalogue->count) {
            *APPEND(catalogue->events, catalogue->count) = (struct named_event){
                .name = xstrdup(preset->name), .description = description, .kind = "preset"};
            continue;
        }
        char *both = xasprintf("%s; also a preset. %s", named->description, description);
        free(named->description);
        free(description);
        named->description = both;
    }
}

static bool is_listed(const struct catalogue *catalogue, const char *name)
{
    for (size_t i = 0; i < catalogue->count; i++)
        if (!strcasecmp(catalogue->events[i].name, name) ||
            (catalogue->events[i].alias && !strcasecmp(catalogue->events[i].alias, name)))
            return true;
    return false;
}

static void add_sysfs_events(struct catalogue *catalogue, const char *pmu)
{
    char *directory = xasprintf(PMU_DIRECTORY "/%s/events", pmu), terms[256];
    struct dirent **entries = NULL;
    for (int i = 0, count = scandir(directory, &entries, NULL, alphasort); i < count; free(entries[i++])) {
        const char *name = entries[i]->d_name;
        if (!strchr(name, '.') && !is_listed(catalogue, name) &&
            sysfs_read(pmu, "events", name, terms, sizeof terms))
            *APPEND(catalogue->events, catalogue->count) = (struct named_event){
                .name = xstrdup(name), .description = xasprintf("%s/%s/", pmu, terms), .kind = "sysfs"};
    }
    free(entries);
    free(directory);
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
    const struct libpfm *pfm = libpfm_load();
    catalogue->lacks_libpfm = !pfm;
    if (!pfm)
        return;
    pfm_pmu_info_t *cores = NULL;
    size_t count = 0;
    for (int id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
        pfm_pmu_info_t pmu = {.size = sizeof pmu};
        if (pfm->get_pmu_info(id, &pmu) == PFM_SUCCESS && pmu.is_present && pmu.type == PFM_PMU_TYPE_CORE)
            *APPEND(cores, count) = pmu;
    }
    for (size_t i = 0; i < count; i++) {
        char *prefix = count == 1 || cores[i].is_dfl ? xstrdup("") : xasprintf("%s::", cores[i].name);
        for (int index = cores[i].first_event; index != -1; index = pfm->get_event_next(index))
            add_with_masks(catalogue, pfm, prefix, index);
        free(prefix);
    }
    free(cores);
}

struct catalogue catalogue_load(void)
{
    struct catalogue catalogue = {0};
    add_generic_events(&catalogue);
    add_presets(&catalogue);
    add_model_events(&catalogue);
    for (unsigned i = 0; i < core_kinds()->count; i++)
        add_sysfs_events(&catalogue, core_kinds()->each[i].name);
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

int event_open_by_name(const char *name)
{
    struct event event;
    struct perf_event_attr attrs[MAX_CORE_KINDS];
    char reason[MESSAGE_BYTES];
    if (!event_parse(&event, name, reason))
        return -EINVAL;
    event_attrs(&event, attrs);
    return event_open(&attrs[0], -1);
}

bool event_opens(const char *name, char reason[MESSAGE_BYTES])
{
    struct event_list list;
    if (!events_parse(&list, name, reason) || !list.count)
        return false;
    int error = event_try(&list.events[0]);
    if (error)
        event_explain_failure(error, list.events[0].kernel, reason);
    return !error;
}
