#include "common/event_sysfs.h"
#include "common/system.h"
#include <ctype.h>
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TERMS_BYTES = 256 };

bool sysfs_read(const char *pmu, const char *directory, const char *file, char *text, size_t size)
{
    char path[sizeof PMU_DIRECTORY + 3 * EVENT_NAME_BYTES];
    snprintf(path, sizeof path, PMU_DIRECTORY "/%s/%s/%s", pmu, directory, file);
    return read_text(path, text, size);
}

static bool read_type(const char *pmu, uint32_t *type)
{
    char text[16];
    bool exists = sysfs_read(pmu, ".", "type", text, sizeof text);
    *type = (uint32_t)strtoul(text, NULL, 10);
    return exists;
}

/* Servers have hundreds of PMUs outside their cores, so the name is looked at first. */
static bool is_core_pmu(const char *name)
{
    char cpus[8];
    return !strcmp(name, "cpu") ||
           ((!strncmp(name, "cpu_", 4) || !strncmp(name, "armv", 4) || !strncmp(name, "apple_", 6)) &&
            sysfs_read(name, ".", "cpus", cpus, sizeof cpus));
}

/* In the order of their types, so that every process numbers the parts alike. */
static void add_kind(struct core_kinds *kinds, const char *name)
{
    struct core_kind kind;
    if (kinds->count == MAX_CORE_KINDS || !is_core_pmu(name) || !read_type(name, &kind.type))
        return;
    snprintf(kind.name, sizeof kind.name, "%.*s", (int)sizeof kind.name - 1, name);
    unsigned place = kinds->count++;
    for (; place && kinds->each[place - 1].type > kind.type; place--)
        kinds->each[place] = kinds->each[place - 1];
    kinds->each[place] = kind;
}

const struct core_kinds *core_kinds(void)
{
    static struct core_kinds kinds;
    static bool was_read;
    if (was_read)
        return &kinds;
    was_read = true;
    _Alignas(struct dirent64) char entries[2048] = ""; /* opendir() would call the program's allocator */
    int fd = open_plainly(PMU_DIRECTORY, O_RDONLY | O_DIRECTORY);
    for (long size; (size = SYS(getdents64, fd, entries, sizeof entries)) > 0;)
        for (long at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen)
            add_kind(&kinds, entries + at + offsetof(struct dirent64, d_name));
    if (fd >= 0)
        SYS(close, fd);
    return &kinds;
}

static uint64_t *word_named(const char *name, struct event_code *code)
{
    return !strcmp(name, "config")    ? &code->config
           : !strcmp(name, "config1") ? &code->config1
           : !strcmp(name, "config2") ? &code->config2
                                      : NULL;
}

/* A field's format is like "config:0-7,32-35": the low bits of the value go to the first range. */
static const char *set_field(char *format, uint64_t value, struct event_code *code)
{
    char *ranges = format;
    uint64_t *word = word_named(strsep(&ranges, ":"), code);
    if (!word)
        return "pmcb cannot set one of its fields";
    for (char *range; (range = strsep(&ranges, ","));) {
        unsigned long first = strtoul(range, &range, 10),
                      last = *range ? strtoul(range + 1, NULL, 10) : first;
        for (unsigned long bit = first; bit <= last && bit < 64; bit++, value >>= 1)
            *word = (*word & ~(UINT64_C(1) << bit)) | (value & 1) << bit;
    }
    return value ? "a value is too large for its field" : NULL;
}

static const char *apply_field(const char *pmu, char *term, struct event_code *code)
{
    char format[TERMS_BYTES], *number = term, *name = strsep(&number, "="), *end = NULL;
    uint64_t value = number ? strtoull(number, &end, 0) : 1, *word = word_named(name, code);
    if (number && (!isdigit((unsigned char)*number) || *end))
        return "a field's value must be a number";
    if (word) {
        *word = value;
        return NULL;
    }
    if (!sysfs_read(pmu, "format", name, format, sizeof format))
        return "its PMU has no such event or field";
    return set_field(format, value, code);
}

/* A scale that is no whole number only changes the unit. */
static bool apply_event(const char *pmu, const char *spelled, struct event_code *code, unsigned *weight)
{
    char name[EVENT_NAME_BYTES + sizeof ".scale"], terms[TERMS_BYTES], *rest = terms;
    size_t length = 0;
    for (; spelled[length] && length < EVENT_NAME_BYTES; length++)
        name[length] = (char)(spelled[length] >= 'A' && spelled[length] <= 'Z' ? spelled[length] - 'A' + 'a'
                                                                               : spelled[length]);
    name[length] = '\0';
    if (strchr(name, '.') || !sysfs_read(pmu, "events", name, terms, sizeof terms))
        return false;
    for (char *term; (term = strsep(&rest, ","));)
        if (apply_field(pmu, term, code))
            return false;
    memcpy(name + length, ".scale", sizeof ".scale");
    if (sysfs_read(pmu, "events", name, terms, sizeof terms) && !terms[strspn(terms, "0123456789")])
        *weight = (unsigned)most(strtoul(terms, NULL, 10), 1);
    return true;
}

static unsigned find_on_kinds(const char *name, struct event_code parts[MAX_CORE_KINDS], unsigned *weight)
{
    const struct core_kinds *kinds = core_kinds();
    unsigned count = 0;
    for (const struct core_kind *kind = kinds->each; kind < kinds->each + kinds->count; kind++) {
        parts[count] = (struct event_code){.type = kind->type};
        count += apply_event(kind->name, name, &parts[count], weight);
    }
    return count;
}

bool sysfs_find_event(const char *name, struct event *event)
{
    event->parts = find_on_kinds(name, event->codes, &event->weight);
    event->type = event->codes[0].type;
    event->config = event->codes[0].config;
    return event->parts;
}

const char *sysfs_parse_terms(const char *text, struct event *event)
{
    char copy[EVENT_NAME_BYTES], *rest = copy;
    snprintf(copy, sizeof copy, "%s", text);
    char *pmu = strsep(&rest, "/"), *terms = strsep(&rest, "/");
    struct event_code *code = &event->codes[0];
    if (!rest || *rest || !*terms)
        return "write it as in cpu/event=0x3c,umask=0x1/";
    if (!read_type(pmu, &code->type))
        return "there is no such PMU in " PMU_DIRECTORY;
    for (char *term; (term = strsep(&terms, ","));) {
        const char *problem =
            apply_event(pmu, term, code, &event->weight) ? NULL : apply_field(pmu, term, code);
        if (problem)
            return problem;
    }
    event->parts = 1;
    event->type = code->type;
    event->config = code->config;
    return NULL;
}

/* Before Linux 6.6, arm's generic events cannot be aimed at one PMU, but the events behind them can. */
static bool spread_as_arm_event(uint64_t generic, struct event_code parts[MAX_CORE_KINDS])
{
    static const char *const names[] = {
        [PERF_COUNT_HW_CPU_CYCLES] = "cpu_cycles",
        [PERF_COUNT_HW_INSTRUCTIONS] = "inst_retired",
        [PERF_COUNT_HW_CACHE_REFERENCES] = "l1d_cache",
        [PERF_COUNT_HW_CACHE_MISSES] = "l1d_cache_refill",
        [PERF_COUNT_HW_BRANCH_INSTRUCTIONS] = "br_retired",
        [PERF_COUNT_HW_BRANCH_MISSES] = "br_mis_pred",
        [PERF_COUNT_HW_BUS_CYCLES] = "bus_cycles",
        [PERF_COUNT_HW_STALLED_CYCLES_FRONTEND] = "stall_frontend",
        [PERF_COUNT_HW_STALLED_CYCLES_BACKEND] = "stall_backend",
    };
    unsigned weight;
    return generic < COUNT_OF(names) && find_on_kinds(names[generic], parts, &weight) == core_kinds()->count;
}

/* Other raw codes mean different things on different cores. */
static bool is_arm_common_event(struct event_code code)
{
    enum { COMMON_NUMBERS = 0x403f }; /* 0x00 to 0x3f, and 0x4000 to 0x403f */
    return code.type == PERF_TYPE_RAW && !(code.config & ~(uint64_t)COMMON_NUMBERS) &&
           !strncmp(core_kinds()->each[0].name, "armv", 4);
}

unsigned core_kinds_spread(struct event_code code, struct event_code parts[MAX_CORE_KINDS])
{
    bool is_generic = code.type == PERF_TYPE_HARDWARE || code.type == PERF_TYPE_HW_CACHE;
    parts[0] = code;
    if (!event_is_hardware(code.type) || core_kinds()->count < 2 ||
        !(is_generic || is_arm_common_event(code)))
        return 1;
    const struct core_kinds *kinds = core_kinds();
    if (code.type == PERF_TYPE_HARDWARE && spread_as_arm_event(code.config, parts))
        return kinds->count;
    for (unsigned i = 0; i < kinds->count; i++) {
        parts[i] = code;
        if (is_generic)
            parts[i].config |= (uint64_t)kinds->each[i].type << 32;
        else
            parts[i].type = kinds->each[i].type;
    }
    return kinds->count;
}
