/* What the kernel says about its PMUs: the kinds of core, their events, and how those are encoded. */
#ifndef PMCB_EVENT_SYSFS_H
#define PMCB_EVENT_SYSFS_H

#include "common/events.h"

#define PMU_DIRECTORY "/sys/bus/event_source/devices"

struct core_kinds {
    unsigned count; /* 0 without a PMU */
    struct core_kind {
        char name[64];
        uint32_t type;
    } each[MAX_CORE_KINDS];
};

/* Looks at the first call, which must come before there are threads. */
const struct core_kinds *core_kinds(void);

/* Gives an event a part for each kind of core on which `code` means the same. Returns how many. */
unsigned core_kinds_spread(struct event_code code, struct event_code parts[MAX_CORE_KINDS]);

/* Reads a PMU's file, such as "caps" "slots". Returns false if there is none. */
bool sysfs_read(const char *pmu, const char *directory, const char *file, char *text, size_t size);

/* These two fill in the event's codes. The first looks for a name on every kind of core. */
bool sysfs_find_event(const char *name, struct event *event);

/* Takes perf's PMU/TERM,TERM=VALUE/. Returns NULL, or what is wrong. */
const char *sysfs_parse_terms(const char *text, struct event *event);

#endif
