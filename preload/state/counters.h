/* A thread's perf events. */
#ifndef PMCB_STATE_COUNTERS_H
#define PMCB_STATE_COUNTERS_H

#include "common/counter_page.h"
#include "common/events.h"

/* An event's descriptor, with the id that shows whether it is still ours. */
struct event_file {
    int fd;
    uint64_t id;
};

/* The event on one kind of core. */
struct counter_part {
    counter_page *page;
    uint64_t count; /* at the last reading */
    struct event_file file;
    unsigned group_size; /* with its recorders, if this event is the first of a group */
};

enum { WHOLE_SHARE = 1 << 20, RATE_TIME = 1 << 20 };

/* How an event's counts are found in segments that are not read exactly (measure/estimate_counts.c). */
enum count_source { FROM_PROBES, FROM_OVERFLOWS, FROM_TIME };

struct counter {
    enum read_method method;
    enum count_source source;
    unsigned parts;
    uint32_t share; /* of the time between the last two full readings, for which it was on the PMU */
    bool has_timer, has_sampler;
    uint64_t last;
    uint64_t rate; /* counts in RATE_TIME on the CPU, for FROM_TIME */
    struct counter_part part[MAX_CORE_KINDS];

    /* These are kept by the first event of each group. */
    bool is_off;                     /* as its pages last showed */
    struct counter_times read_times; /* what read() gave, with the parts added up */
    struct counter_times times;      /* as of the last full reading */
    uint64_t page_enabled,
        page_age; /* a page's time, and the most that can have passed since it was written */
};

/* A further event that leaves its records in the tick ring. */
struct recorder {
    struct event_file file;
    enum __attribute__((packed)) {
        RECORDS_TRIGGER,  /* the hits of a tracepoint */
        RECORDS_AT_HIT,   /* the counts of a group at those hits */
        RECORDS_AT_TIMER, /* the counts of a group at a timer of its own */
        RECORDS_OVERFLOW, /* where a copy of one counter overflows */
    } kind;
    uint8_t index; /* of the trigger, the group's first event, or the event */
    uint8_t part;
    uint64_t count; /* at the last overflow */
};

enum { MAX_RECORDERS = 64 };

/* A record in a fault ring. */
struct occurrence {
    uint64_t header, ip, time;
};

/* Counts on when the fault ring has stopped (measure/coarse_faults.h). */
struct coarse_faults {
    uint64_t limit; /* of faults, after which it stops */
    counter_page *ring;
    uint64_t count, own; /* at the last reading; the faults that readings took */
};

struct counters {
    bool has_polled;  /* some must be read even if no ring has moved */
    bool needs_calls; /* read() is among them */
    bool needs_usage; /* getrusage() is among them */
    bool has_rings, rings_spoilt;
    bool must_reopen;
    bool is_estimating;         /* some segments have not been read, so recorders are needed */
    bool has_probed, has_timed; /* some event is FROM_PROBES, or FROM_TIME */
    unsigned pinned;            /* the events that come first on the PMU, while they are calibrated */
    unsigned recorder_count;
    uint64_t voluntary_switches, forced_switches;
    struct coarse_faults coarse;
    struct counter each[MAX_EVENTS];
    struct recorder recorders[MAX_RECORDERS];
};

#endif
