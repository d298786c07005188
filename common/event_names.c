/* The name of one event: perf's own, a raw code, one in sysfs, or libpfm4's. */
#include "common/event_libpfm.h"
#include "common/event_presets.h"
#include "common/event_sysfs.h"
#include "common/suggest.h"
#include "common/system.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define HARDWARE(name, id)                           \
    {                                                \
        name, PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id \
    }
#define SOFTWARE(name, id)                           \
    {                                                \
        name, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id \
    }
#define CACHE_RESULT(name, cache, operation, result)                                \
    {                                                                               \
        name, PERF_TYPE_HW_CACHE,                                                   \
            PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_##operation << 8 | \
                PERF_COUNT_HW_CACHE_RESULT_##result << 16                           \
    }
#define CACHE(name, id)                                                                               \
    CACHE_RESULT(name "-loads", id, READ, ACCESS), CACHE_RESULT(name "-load-misses", id, READ, MISS), \
        CACHE_RESULT(name "-stores", id, WRITE, ACCESS),                                              \
        CACHE_RESULT(name "-store-misses", id, WRITE, MISS),                                          \
        CACHE_RESULT(name "-prefetches", id, PREFETCH, ACCESS),                                       \
        CACHE_RESULT(name "-prefetch-misses", id, PREFETCH, MISS)

static const struct builtin {
    const char *name;
    uint32_t type, config;
} builtins[] = {
    HARDWARE("cycles", CPU_CYCLES),
    HARDWARE("cpu-cycles", CPU_CYCLES),
    HARDWARE("instructions", INSTRUCTIONS),
    HARDWARE("cache-references", CACHE_REFERENCES),
    HARDWARE("cache-misses", CACHE_MISSES),
    HARDWARE("branches", BRANCH_INSTRUCTIONS),
    HARDWARE("branch-instructions", BRANCH_INSTRUCTIONS),
    HARDWARE("branch-misses", BRANCH_MISSES),
    HARDWARE("bus-cycles", BUS_CYCLES),
    HARDWARE("ref-cycles", REF_CPU_CYCLES),
    HARDWARE("stalled-cycles-frontend", STALLED_CYCLES_FRONTEND),
    HARDWARE("idle-cycles-frontend", STALLED_CYCLES_FRONTEND),
    HARDWARE("stalled-cycles-backend", STALLED_CYCLES_BACKEND),
    HARDWARE("idle-cycles-backend", STALLED_CYCLES_BACKEND),
    SOFTWARE("page-faults", PAGE_FAULTS),
    SOFTWARE("faults", PAGE_FAULTS),
    SOFTWARE("minor-faults", PAGE_FAULTS_MIN),
    SOFTWARE("major-faults", PAGE_FAULTS_MAJ),
    SOFTWARE("context-switches", CONTEXT_SWITCHES),
    SOFTWARE("cs", CONTEXT_SWITCHES),
    SOFTWARE("cpu-migrations", CPU_MIGRATIONS),
    SOFTWARE("migrations", CPU_MIGRATIONS),
    SOFTWARE("task-clock", TASK_CLOCK),
    SOFTWARE("cpu-clock", CPU_CLOCK),
    SOFTWARE("alignment-faults", ALIGNMENT_FAULTS),
    SOFTWARE("emulation-faults", EMULATION_FAULTS),
    {"alloc-bytes", PERF_TYPE_SOFTWARE, ALLOC_BYTES},
    {"io-bytes", PERF_TYPE_SOFTWARE, IO_BYTES},
    CACHE("L1-dcache", L1D),
    CACHE("L1-icache", L1I),
    CACHE("LLC", LL),
    CACHE("dTLB", DTLB),
    CACHE("iTLB", ITLB),
    CACHE("branch", BPU),
    CACHE("node", NODE),
};

const char *event_builtin_name(unsigned index)
{
    return index < COUNT_OF(builtins) ? builtins[index].name : NULL;
}

size_t event_name_without_modes(const char *name)
{
    size_t length = strlen(name);
    for (size_t end = length;; length = --end) {
        while (end && strchr("ukUK", name[end - 1]))
            end--;
        if (end == length || !end || !strchr(":/", name[end - 1]))
            return length;
        if (name[end - 1] == '/')
            return end;
    }
}

static void take_modes(char *name, struct event *event)
{
    char *modes = name + event_name_without_modes(name);
    event->kernel = strpbrk(modes, "kK");
    event->user = strpbrk(modes, "uU") || !event->kernel;
    *modes = '\0';
}

static void set_code(struct event *event, struct event_code code)
{
    event->type = code.type;
    event->config = code.config;
    event->parts = event_counts_bytes(event) ? 0 : core_kinds_spread(code, event->codes);
}

static bool find_builtin(const char *name, struct event *event)
{
    for (unsigned i = 0; i < COUNT_OF(builtins); i++) {
        if (!strcasecmp(name, builtins[i].name)) {
            set_code(event, (struct event_code){.type = builtins[i].type, .config = builtins[i].config});
            return true;
        }
    }
    return false;
}

static bool find_raw_code(const char *name, struct event *event)
{
    if (name[0] != 'r' && name[0] != 'R')
        return false;
    const char *code = name + (strncasecmp(name, "r0x", 3) ? 1 : 3);
    size_t digits = strspn(code, "0123456789abcdefABCDEF");
    if (!digits || digits > 16 || code[digits])
        return false;
    set_code(event, (struct event_code){.type = PERF_TYPE_RAW, .config = strtoull(code, NULL, 16)});
    return true;
}

/* Returns NULL on success, or what is wrong; "" if libpfm4 has no such event. */
static const char *find_in_libpfm(const char *name, struct event *event)
{
    /* Its header for this brings a second copy of the kernel's, so the one struct is repeated. */
    struct perf_event_attr attr = {.size = sizeof attr};
    struct {
        struct perf_event_attr *attr;
        char **full_name;
        size_t size;
        int index, cpu, flags, padding;
    } encoding = {.attr = &attr, .size = sizeof encoding};

    const struct libpfm *pfm = libpfm_load();
    if (!pfm)
        return "it is not one of the kernel's names, and libpfm4 is not installed";
    int levels = (event->user ? PFM_PLM3 : 0) | (event->kernel ? PFM_PLM0 : 0),
        status = pfm->get_os_event_encoding(name, levels, PFM_OS_PERF_EVENT, &encoding);
    if (status)
        return status == PFM_ERR_NOTFOUND ? "" : pfm->strerror(status);
    set_code(event, (struct event_code){attr.type, attr.config, attr.config1, attr.config2});
    event->user = !attr.exclude_user;
    event->kernel = !attr.exclude_kernel;
    return NULL;
}

static const char *find_code(const char *name, struct event *event)
{
    if (strchr(name, '/'))
        return sysfs_parse_terms(name, event);
    if (find_builtin(name, event) || find_raw_code(name, event) || sysfs_find_event(name, event))
        return NULL;
    return find_in_libpfm(name, event);
}

static bool refuse_name(const char *name, const char *reason, char *error)
{
    struct suggestion suggestion = {.typed = name};
    for (unsigned i = 0; i < COUNT_OF(builtins); i++)
        suggestion_offer(&suggestion, builtins[i].name);
    for (const struct preset *preset = presets; preset->name; preset++)
        suggestion_offer(&suggestion, preset->name);
    if (suggestion.best)
        snprintf(error, MESSAGE_BYTES, "unknown event '%s' in PMCB_EVENTS (--events); did you mean '%s'?",
                 name, suggestion.best);
    else
        snprintf(error, MESSAGE_BYTES,
                 "unknown event '%s' in PMCB_EVENTS (--events)%s%s; 'pmcb list' shows the events", name,
                 *reason ? ": " : "", reason);
    return false;
}

bool event_parse(struct event *event, const char *spelled, char error[MESSAGE_BYTES])
{
    char name[EVENT_NAME_BYTES];
    *event = (struct event){.weight = 1};
    snprintf(event->name, sizeof event->name, "%s", spelled);
    snprintf(name, sizeof name, "%s", spelled);
    take_modes(name, event);
    const char *reason = find_code(name, event);
    if (reason)
        return refuse_name(name, reason, error);
    /* These happen only in the kernel: counting them in user mode would always give zero. */
    if (event->type == PERF_TYPE_TRACEPOINT ||
        (event->type == PERF_TYPE_SOFTWARE &&
         (event->config == PERF_COUNT_SW_CONTEXT_SWITCHES || event->config == PERF_COUNT_SW_CPU_MIGRATIONS)))
        event->kernel = true;
    return true;
}
