/*
 * Turning readings into costs (docs/estimates.md). A segment runs from one boundary to the next.
 * Before it begins it is planned to be one of:
 *
 *   exact    read at both ends, and charged in full
 *   a probe  likewise, by a chance of 1 in N: its first PROBE_CAP counts N times
 *   unread
 *
 * Whatever the last two spend beyond PROBE_CAP is found by ticks. Waits and faults are always exact.
 */
#ifndef PMCB_METER_H
#define PMCB_METER_H

#include "measure/clock.h"
#include "measure/counters.h"
#include "record.h"

#define PROBE_CAP (20 * MICROSECOND)

enum boundary_kind { ON_ENTRY, ON_EXIT, ON_CALL, ON_RETURN, ON_REQUEST, BOUNDARY_KINDS };

enum { UNREAD = 0, EXACT = 1 }; /* weights; a probe's is N */

/* What the boundary at which the countdown runs out must do. The last two need only the clock (lean.h). */
enum __attribute__((packed)) due { DUE_FULL_READING, DUE_PROBE, DUE_SEGMENT_END };

enum { GAP_CHOICES = 256, UNMEASURED_SHIFT = 10 };

struct reading {
    uint64_t time;
    uint64_t counts[MAX_EVENTS];
};

/* What the shim itself costs, and the sampling that follows from it. */
struct overheads {
    uint64_t every, variance_factor;
    uint64_t lean;             /* ns in a segment between two lean readings */
    uint64_t full;             /* ns for all of a full reading */
    struct reading unmeasured; /* for a boundary that is not read, shifted */
    struct reading between[BOUNDARY_KINDS][BOUNDARY_KINDS];
    uint32_t gaps[GAP_CHOICES];
};

struct timeline {
    uint8_t *next, *end;
    struct packet_page *packet;
    uint64_t time; /* of the last boundary record */
    uint32_t node;
    bool is_pending;     /* a reading waits for its boundary record */
    bool waited_in_vain; /* for the collector, which has made no room in the ring since */
};

enum calibration { CALIBRATED, CALIBRATING_FULL, CALIBRATING_LEAN };

struct meter {
    uint64_t weight; /* of the segment under way */
    int64_t armed;   /* the countdown when it began */
    int64_t floor;   /* how far below zero the countdown may go while watching */
    uint64_t opened; /* the cycle count at which a lean probe began, until it is accounted for */
    uint64_t random, boundaries;
    uint64_t last_bracket;
    uint64_t bracket;       /* the shim's time in the last full reading, until the timeline has it */
    uint64_t last_boundary; /* while watching */
    struct clock clock;
    struct timeline timeline;

    struct reading last;
    uint64_t unobserved;
    enum boundary_kind kind, last_kind;
    bool was_lean, probe_is_due;
    uint64_t nested_until; /* when a handler last passed a boundary while we were busy */
    uint32_t interrupted;  /* the node that it found on top */

    uint64_t tick_period, switched_out, faults_seen;
    enum wait_kind switch_kind;
    uint64_t noted_switches[2]; /* by enum wait_kind */
    uint64_t net_waited[2];     /* the program's own, while recording */
    uint64_t refreshed;
    const struct thread *last_checked;

    uint64_t pace_start; /* CPU time when `boundaries` was 0 */
    uint64_t switches;   /* since then */
    bool is_sparse, wants_sparse, has_timer;
    enum calibration calibration;
    bool has_rings, rings_spoilt;
    struct counters counters;
};

/* What the kernel saw between two readings. Times count only while on the CPU, from the first reading. */
struct activity {
    uint64_t waited[2];
    uint64_t first_tick, first_sign; /* a sign is a switch or a fault; UINT64_MAX if there was none */
    uint64_t known_since;            /* the segment had begun by this time, on the timeline's clock */
    uint64_t ring_from, ring_to;
    bool overflowed;
};

static inline void estimate_add(struct estimate *estimate, int64_t amount, unsigned __int128 variance)
{
    variance += (unsigned __int128)estimate->variance_high << 64 | estimate->variance_low;
    estimate->sum += amount;
    estimate->variance_low = (uint64_t)variance;
    estimate->variance_high = (uint64_t)(variance >> 64);
}

/* How many segments pass before the next probe. The law is geometric, so it may be redrawn at any time. */
static inline uint32_t meter_draw_gap(struct meter *meter, const struct overheads *overheads)
{
    meter->random = meter->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return overheads->gaps[meter->random >> 56];
}

static inline uint64_t lane_cpu(const struct lane *lane)
{
    return lane->time - lane->start - lane->waited[WAIT_BLOCKED] - lane->waited[WAIT_PREEMPTED];
}

void meter_start(struct thread *thread);

/* A full reading has two halves, and all that the shim does between them is left out exactly. */
void meter_close(struct thread *thread, enum boundary_kind kind);
void meter_open(struct thread *thread);

/* Notes what changes slowly: the thread's name, its CPU clock, multiplexing, the process's notices. */
void meter_refresh(struct thread *thread);

/* Charges the time since the last reading, up to `now`, to `node` (estimate.c). */
void meter_account(struct thread *thread, uint32_t node, const struct reading *now,
                   const struct reading *overhead);

/* Measures struct overheads by running the real hooks (calibrate.c). */
void calibrate(struct thread *thread);
void calibration_note(struct thread *thread, const struct reading *now);

/* The tick ring (ticks.c). Opening runs aside, and returns a descriptor to be closed, or -errno. */
int ticks_open(struct thread *thread);
void ticks_set_timer(struct thread *thread, bool wanted);
void ticks_drain(struct thread *thread, uint32_t node, uint64_t until, struct activity *activity);

/* Finds the first tracepoint hit up to `now`, which it becomes. Returns its trigger's bit, or 0. */
uint32_t ticks_find_tracepoint(struct thread *thread, struct reading *now, uint64_t *position);

/* Places ticks and faults in code without hooks by their instruction pointers (samples.c). */
void samples_place_ticks(struct thread *thread, uint32_t node, const struct activity *activity,
                         const struct reading *spent);
uint64_t samples_place_faults(struct thread *thread, uint32_t node, unsigned column, uint64_t from,
                              uint64_t to);

void meter_add_wait(struct thread *thread, uint32_t node, enum wait_kind kind, uint64_t start,
                    uint64_t length, struct activity *activity);

#endif
