/* From the names in PMCB_EVENTS to perf_event_open. */
#ifndef PMCB_EVENTS_H
#define PMCB_EVENTS_H

#include "arena.h"
#include "common/settings.h"
#include <linux/perf_event.h>

enum { MAX_CORE_KINDS = 4 };

struct event_code {
    uint32_t type;
    uint64_t config, config1, config2;
};

struct event {
    char name[EVENT_NAME_BYTES]; /* as the user spelled it, or as a preset calls it */
    uint32_t type;               /* these two say what kind of event it is */
    uint64_t config;
    bool user, kernel; /* the modes that count */
    unsigned weight;   /* each count stands for this many, as a cycle does for several pipeline slots */
    unsigned group;    /* the index of the first of the events that must be on the PMU together */

    /* What to open: one part for each kind of core that has the event. Their counts add up. */
    unsigned parts;
    struct event_code codes[MAX_CORE_KINDS];
};

struct event_list {
    unsigned count;
    bool is_default; /* nobody asked for these, so those that do not open are left out */
    struct event events[MAX_EVENTS];
};

/* Software events of our own. They have no parts to open: the wrappers of library calls count them. */
enum { ALLOC_BYTES = 1 << 30, IO_BYTES };

static inline bool event_counts_bytes(const struct event *event)
{
    return event->type == PERF_TYPE_SOFTWARE && (event->config == ALLOC_BYTES || event->config == IO_BYTES);
}

/* Parses PMCB_EVENTS, or NULL for the default. libpfm4 is loaded only for names that need it. */
bool events_parse(struct event_list *list, const char *text, char error[MESSAGE_BYTES]);

/* Parses one name, which is not a preset. */
bool event_parse(struct event *event, const char *name, char error[MESSAGE_BYTES]);

/* The length of a name less its final :u, :k or :uk. */
size_t event_name_without_modes(const char *name);

/* perf's own names, for listing: returns NULL past the last one. */
const char *event_builtin_name(unsigned index);

bool event_is_hardware(uint32_t type);

/* Drops the parts that do not open for this user. Returns 0 if any is left, or else the errno. */
int event_try(struct event *event);

/* Removes an event, and keeps the rest of its group together. */
void events_remove(struct event_list *list, unsigned index);

/* Splits the groups that this PMU could never hold at once. Every event must have passed event_try(). */
void events_fit_groups(struct event_list *list);

/* Whether the PMU could hold all of them at once. There must be at least one. */
bool events_fit_together(const struct event_list *list);

/* Fills an attr for each part, and returns how many. Part N of a group is made of its events' parts N. */
unsigned event_attrs(const struct event *event, struct perf_event_attr attrs[MAX_CORE_KINDS]);

/*
 * As perf_event_open, but returns a descriptor or -errno, and changes `attr` to what a PMU without
 * filters accepts. A part gives -ENOENT on a `cpu` of another kind.
 */
int event_open_on(struct perf_event_attr *attr, int pid, int cpu, int group);

/* Opens for the calling thread, with user-space reads if possible. */
int event_open(struct perf_event_attr *attr, int group);

/* The shortest time between an event's samples, in ns, at which the kernel will not throttle it now. */
uint64_t event_shortest_period(void);

/* Says why an open gave `error` (positive), and the command that would allow it. */
void event_explain_failure(int error, bool kernel_mode, char reason[MESSAGE_BYTES]);

#endif
