/* A thread's perf events. */
#ifndef PMCB_STATE_COUNTERS_H
#define PMCB_STATE_COUNTERS_H

#include "common/counter_page.h"
#include "common/events.h"

/* An event that is read by read(), with the id that shows whether the descriptor is still ours. */
struct event_file {
    int fd;
    uint64_t id;
};

struct counter {
    enum read_method method;
    unsigned parts; /* one for each kind of core */
    counter_page *pages[MAX_CORE_KINDS];
    struct event_file files[MAX_CORE_KINDS];
    struct counter_times times[MAX_CORE_KINDS];
    uint64_t last, base; /* `base` continues the count of an event that had to be opened again */
};

/* A record in a fault ring. */
struct occurrence {
    uint64_t header, ip, time;
};

struct counters {
    struct counter each[MAX_EVENTS];
    bool has_polled;  /* some must be read even if no ring has moved */
    bool needs_usage; /* getrusage() is among them */
    bool has_rings, rings_spoilt;
    uint64_t voluntary_switches, forced_switches;
    struct event_file group[1 + 2 * MAX_TRIGGERS]; /* a leader and its tracepoints, for toggles */
};

#endif
