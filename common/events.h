/* From the names in PMCB_EVENTS to perf_event_open. */
#ifndef PMCB_EVENTS_H
#define PMCB_EVENTS_H

#include "arena.h"
#include "common/settings.h"
#include <linux/perf_event.h>

enum { MAX_CORE_KINDS = 2 };

struct event {
    char name[EVENT_NAME_BYTES]; /* as the user spelled it */
    uint32_t type;
    uint64_t config, config1, config2;
    bool user, kernel; /* the modes that count */
};

struct event_list {
    unsigned count;
    bool is_default; /* nobody asked for these, so those that do not open are left out */
    struct event events[MAX_EVENTS];
};

/* Parses PMCB_EVENTS, or NULL for the default. libpfm4 is loaded only for names that need it. */
bool events_parse(struct event_list *list, const char *text, char error[MESSAGE_BYTES]);

/* perf's own names, for listing: returns NULL past the last one. */
const char *event_builtin_name(unsigned index);

bool event_is_hardware(uint32_t type);

/* Fills one attr, or one for each kind of core of a hybrid CPU. Returns how many. */
unsigned event_attrs(const struct event *event, struct perf_event_attr attrs[MAX_CORE_KINDS]);

/* Opens for the calling thread, with user-space reads if possible. Returns a descriptor or -errno. */
int event_open(struct perf_event_attr *attr, int group);

/* Says why event_open() gave `error` (positive), and the command that would allow it. */
void event_explain_failure(int error, bool kernel_mode, char reason[MESSAGE_BYTES]);

#endif
