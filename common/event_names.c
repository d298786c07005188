/* Event names: perf's own, raw codes, and libpfm4's. */
#include "common/events.h"
#include "common/suggest.h"
#include "common/system.h"
#include <dlfcn.h>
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

/* Cuts a final :u, :k or :uk off `name`. */
static void take_modes(char *name, struct event *event)
{
    char *colon;
    while ((colon = strrchr(name, ':')) && colon[1] && !colon[1 + strspn(colon + 1, "ukUK")]) {
        event->user |= strpbrk(colon, "uU") != NULL;
        event->kernel |= strpbrk(colon, "kK") != NULL;
        *colon = '\0';
    }
    event->user |= !event->kernel;
}

static bool find_builtin(const char *name, struct event *event)
{
    for (unsigned i = 0; i < COUNT_OF(builtins); i++) {
        if (!strcasecmp(name, builtins[i].name)) {
            event->type = builtins[i].type;
            event->config = builtins[i].config;
            return true;
        }
    }
    return false;
}

static bool find_raw_code(const char *name, struct event *event)
{
    const char *code = name + (strncasecmp(name, "r0x", 3) ? 1 : 3);
    size_t digits = strspn(code, "0123456789abcdefABCDEF");
    if ((name[0] != 'r' && name[0] != 'R') || !digits || digits > 16 || code[digits])
        return false;
    event->type = PERF_TYPE_RAW;
    event->config = strtoull(code, NULL, 16);
    return true;
}

/* Returns NULL on success, or what is wrong; "" if libpfm4 has no such event. */
static const char *find_in_libpfm(const char *name, struct event *event)
{
    /* Its header brings a second copy of the kernel's, so the little that we need is repeated. */
    enum { KERNEL_LEVEL = 1, USER_LEVEL = 8, OS_PERF_EVENT = 1, NOT_FOUND = -4 };
    struct {
        struct perf_event_attr *attr;
        char **full_name;
        size_t size;
        int index, cpu, flags, padding;
    } encoding = {.attr = &(struct perf_event_attr){.size = sizeof(struct perf_event_attr)},
                  .size = sizeof encoding};

    void *library = dlopen("libpfm.so.4", RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        dlerror();
        return "it is not one of perf's names, and libpfm4 is not installed";
    }
    int (*initialize)(void) = dlsym(library, "pfm_initialize");
    int (*encode)(const char *, int, int, void *) = dlsym(library, "pfm_get_os_event_encoding");
    const char *(*describe)(int) = dlsym(library, "pfm_strerror");
    if (!initialize || !encode || !describe)
        return "libpfm4 is too old";

    int levels = (event->user ? USER_LEVEL : 0) | (event->kernel ? KERNEL_LEVEL : 0), status = initialize();
    if (status || (status = encode(name, levels, OS_PERF_EVENT, &encoding)))
        return status == NOT_FOUND ? "" : describe(status);
    event->type = encoding.attr->type;
    event->config = encoding.attr->config;
    event->config1 = encoding.attr->config1;
    event->config2 = encoding.attr->config2;
    event->user = !encoding.attr->exclude_user;
    event->kernel = !encoding.attr->exclude_kernel;
    return NULL;
}

static bool refuse_name(const char *name, const char *reason, char *error)
{
    struct suggestion suggestion = {.typed = name};
    for (unsigned i = 0; i < COUNT_OF(builtins); i++)
        suggestion_offer(&suggestion, builtins[i].name);
    if (suggestion.best)
        snprintf(error, MESSAGE_BYTES, "unknown event '%s' in PMCB_EVENTS (--events); did you mean '%s'?",
                 name, suggestion.best);
    else
        snprintf(error, MESSAGE_BYTES,
                 "unknown event '%s' in PMCB_EVENTS (--events)%s%s; 'pmcb list' shows the events", name,
                 *reason ? ": " : "", reason);
    return false;
}

static bool parse_event(const char *spelled, struct event *event, char *error)
{
    char name[EVENT_NAME_BYTES];
    *event = (struct event){0};
    snprintf(event->name, sizeof event->name, "%s", spelled);
    snprintf(name, sizeof name, "%s", spelled);
    take_modes(name, event);
    if (!find_builtin(name, event) && !find_raw_code(name, event)) {
        const char *reason = find_in_libpfm(name, event);
        if (reason)
            return refuse_name(name, reason, error);
    }
    /* These happen only in the kernel: counting them in user mode would always give zero. */
    if (event->type == PERF_TYPE_TRACEPOINT ||
        (event->type == PERF_TYPE_SOFTWARE &&
         (event->config == PERF_COUNT_SW_CONTEXT_SWITCHES || event->config == PERF_COUNT_SW_CPU_MIGRATIONS)))
        event->kernel = true;
    return true;
}

/* Names hold no spaces, so spaces separate them too, except beside a modifier's colon or sign. */
static bool next_name(const char **text, char name[EVENT_NAME_BYTES])
{
    static const char spaces[] = " \t\r\n";
    const char *next = *text + strspn(*text, ", \t\r\n");
    size_t length = 0;
    while (*next && *next != ',') {
        size_t gap = strspn(next, spaces);
        if (gap && !(length && strchr(":=", name[length - 1])) && next[gap] != ':' && next[gap] != '=')
            break;
        if (!gap && length + 1 < EVENT_NAME_BYTES)
            name[length++] = (char)((unsigned char)*next < ' ' ? '?' : *next);
        next += gap ? gap : 1;
    }
    name[length] = '\0';
    *text = next;
    return length > 0;
}

static bool is_listed(const struct event_list *list, const char *name)
{
    for (unsigned i = 0; i < list->count; i++)
        if (!strcasecmp(list->events[i].name, name))
            return true;
    return !strcasecmp(name, "wall") || !strcasecmp(name, "cpu") || !strcasecmp(name, "none");
}

bool events_parse(struct event_list *list, const char *text, char error[MESSAGE_BYTES])
{
    char name[EVENT_NAME_BYTES];
    list->count = 0;
    list->is_default = !text;
    for (text = text ? text : "cycles,instructions,page-faults"; next_name(&text, name);) {
        if (is_listed(list, name))
            continue;
        if (list->count == MAX_EVENTS) {
            snprintf(
                error, MESSAGE_BYTES,
                "PMCB_EVENTS (--events) takes at most %d events; count '%s' and the rest in a second run",
                MAX_EVENTS, name);
            return false;
        }
        if (!parse_event(name, &list->events[list->count], error))
            return false;
        list->count++;
    }
    return true;
}
