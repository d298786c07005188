/* The events that have a name on this machine, and whether they can be counted. */
#ifndef PMCB_CATALOGUE_H
#define PMCB_CATALOGUE_H

#include "common/events.h"

struct named_event {
    char *name;
    char *alias; /* or NULL */
    char *description;
    const char *kind; /* "hardware", "cache", "software", "preset", "model" or "sysfs" */
};

struct catalogue {
    struct named_event *events;
    size_t count;
    bool lacks_libpfm;
};

/* perf's generic names, the presets, libpfm4's names for this model of CPU, and the rest of those in sysfs.
 */
struct catalogue catalogue_load(void);
void catalogue_free(struct catalogue *catalogue);

/* Opens an event as the shim would, on its first kind of core. Returns a descriptor or -errno. */
int event_open_by_name(const char *name);

/* Returns true if it opens, or a preset's first event does; otherwise says why not. */
bool event_opens(const char *name, char reason[MESSAGE_BYTES]);

#endif
