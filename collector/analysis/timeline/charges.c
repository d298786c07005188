/*
 * When boundaries pass unobserved, the timeline has only the segments that a probe or a tick picked. They
 * show when each node was busy, but its sums know better how much. So a first walk finds what the observed
 * segments leave of each sum, and the second shares that out among the node's probes and ticks.
 */
#include "analysis/timeline/charges.h"
#include "analysis/profile/calibration.h"
#include "analysis/profile/thread_reader.h"
#include "analysis/timeline/lost_time.h"
#include "analysis/timeline/sample_charges.h"
#include "analysis/timeline/timeline.h"
#include "base/arrays.h"
#include "format/samples.h"
#include <math.h>

/* The shim's mean tick period, the part of a segment that probes estimate, and the least that one costs. */
static const double TICK_NS = 337500, PROBE_NS = 20000, SEGMENT_NS = 2;

enum last_seen { SEEN_SEGMENT, SEEN_UNOBSERVED, SEEN_PROBE_START };

/* For each node of a thread: the weight of its probes and ticks, then what is left of each event's sum. */
struct unobserved_costs {
    double *values;
    uint32_t *owners; /* the node that the timeline knows it by */
    size_t node_count;
    bool is_partial; /* the sums include time of which nothing is known */
};

struct charged_thread {
    bool has_begun, is_wanted;
    uint32_t node, path;         /* where it is */
    uint64_t time;               /* of its last reading */
    double wall, blocked;        /* so far */
    struct timeline_wait *waits; /* that no interval has covered yet, from `first_wait` */
    size_t first_wait, wait_count;
    enum last_seen last;
};

struct charger {
    const struct profile *profile;
    const struct charge_visitor *visitor;
    struct charged_thread *threads;
    struct lost_time *lost;              /* by thread */
    struct unobserved_costs *unobserved; /* likewise */
    bool is_weighing;                    /* this is the first walk */
};

static bool begin_thread(void *context, uint32_t thread)
{
    struct charger *charger = context;
    const struct charge_visitor *visitor = charger->visitor;
    charger->threads[thread].has_begun = true;
    charger->threads[thread].time = charger->profile->threads[thread].start;
    return charger->threads[thread].is_wanted =
               !visitor->wants_thread || visitor->wants_thread(visitor->context, thread);
}

/* Leaves the costs of the events that the profile lacks unset, as there may be a charge for each record. */
static void start_charge(const struct charger *charger, struct charge *charge, uint32_t thread, uint32_t node,
                         uint32_t path, struct time_range time)
{
    memset(charge, 0, offsetof(struct charge, costs) + charger->profile->event_count * sizeof *charge->costs);
    charge->thread = thread;
    charge->node = node;
    charge->path = path;
    charge->time = time;
}

/* Samples tell where the costs outside any measured call arose. */
static void pass_on(const struct charger *charger, const struct charge *charge)
{
    if (charge->node || !(charger->profile->threads[charge->thread].flags & THREAD_SAMPLED))
        charger->visitor->charge(charger->visitor->context, charge);
}

static void measure(const struct charger *charger, const struct charge *own, double shim_time)
{
    if (!charger->visitor->measured)
        return;
    struct charge all = *own, shim;
    start_charge(charger, &shim, own->thread, 0, ROOT_PATH, own->time);
    all.costs[EVENT_WALL] += shim.costs[EVENT_WALL] = shim_time;
    /* The timeline does not say when the shim itself was off the CPU. */
    const uint64_t *whole = charger->profile->threads[own->thread].totals.shim;
    double on_cpu =
        whole[EVENT_CPU] < whole[EVENT_WALL] ? (double)whole[EVENT_CPU] / (double)whole[EVENT_WALL] : 1;
    all.costs[EVENT_CPU] += shim.costs[EVENT_CPU] = shim_time * on_cpu;
    charger->visitor->measured(charger->visitor->context, &all, &shim);
}

static void take_wait(void *context, const struct timeline_wait *wait)
{
    const struct charger *charger = context;
    struct charged_thread *thread = &charger->threads[wait->thread];
    *APPEND(thread->waits, thread->wait_count) = *wait;
    struct charge charge;
    start_charge(charger, &charge, wait->thread, wait->node, wait->path,
                 (struct time_range){wait->start, wait->end});
    *(wait->kind == WAIT_BLOCKED ? &charge.blocked : &charge.preempted) = charge.costs[EVENT_WALL] =
        (double)(wait->end - wait->start);
    thread->blocked += charge.blocked;
    thread->wall += charge.costs[EVENT_WALL];
    pass_on(charger, &charge);
    measure(charger, &charge, 0);
}

static double *unobserved_of(const struct charger *charger, uint32_t thread, uint32_t node)
{
    const struct unobserved_costs *costs = &charger->unobserved[thread];
    return node < costs->node_count ? &costs->values[(size_t)node * (1 + charger->profile->event_count)]
                                    : NULL;
}

/* About how much unobserved time this segment stands for. After a tick, it is shown only from there on. */
static double weight_of(const struct charger *charger, const struct timeline_interval *interval)
{
    double shown = (double)interval->costs[EVENT_CPU];
    enum last_seen last = charger->threads[interval->thread].last;
    if (last == SEEN_SEGMENT || interval->start == interval->end)
        return 0;
    if (last == SEEN_PROBE_START || shown <= PROBE_NS)
        return (fmin(shown, PROBE_NS) + SEGMENT_NS) *
               (charger->profile->threads[interval->thread].every - 1.0);
    return fmax(TICK_NS - shown, TICK_NS / 2);
}

static void charge_unobserved(const struct charger *charger, const struct timeline_interval *interval)
{
    double weight = weight_of(charger, interval),
           *node = unobserved_of(charger, interval->thread, interval->node);
    if (weight <= 0 || !node)
        return;
    if (charger->is_weighing) {
        node[0] += weight;
        return;
    }
    /* At one moment, so that it falls within the same exact call. */
    struct charge charge;
    start_charge(charger, &charge, interval->thread, interval->node, interval->path,
                 (struct time_range){interval->start, interval->start});
    double share = weight / fmax(node[0], weight);
    if (charger->unobserved[interval->thread].is_partial)
        share = fmin(share, weight / fmax(node[1 + EVENT_CPU], 1));
    for (unsigned event = EVENT_CPU; event < charger->profile->event_count; event++)
        charge.costs[event] = share * fmax(node[1 + event], 0);
    charge.costs[EVENT_WALL] = charge.costs[EVENT_CPU];
    charge.variance = charge.costs[EVENT_CPU] * charge.costs[EVENT_CPU];
    pass_on(charger, &charge);
}

/* `part` is some of the `running` ns in which the thread had a CPU during the interval. */
static void charge_running(const struct charger *charger, const struct timeline_interval *interval,
                           struct time_range part, uint64_t running)
{
    double share = running ? (double)range_length(part) / (double)running : 1;
    struct charge charge;
    start_charge(charger, &charge, interval->thread, interval->node, interval->path, part);
    for (unsigned event = EVENT_CPU; event < charger->profile->event_count; event++)
        charge.costs[event] = (double)interval->costs[event] * share;
    charge.costs[EVENT_WALL] = charge.costs[EVENT_CPU];
    if (!interval->unobserved)
        pass_on(charger, &charge);
    measure(charger, &charge, fmax((double)range_length(part) - charge.costs[EVENT_CPU], 0));
}

static void charge_between_waits(const struct charger *charger, struct charged_thread *thread,
                                 const struct timeline_interval *interval)
{
    struct time_range rest = {interval->start, interval->end};
    uint64_t running = range_length(rest);
    size_t end = thread->first_wait;
    for (; end < thread->wait_count && thread->waits[end].start < rest.end; end++) {
        uint64_t waited = range_length(
            range_within(rest, (struct time_range){thread->waits[end].start, thread->waits[end].end}));
        running -= waited < running ? waited : running;
    }
    for (; thread->first_wait < end; thread->first_wait++) {
        const struct timeline_wait *wait = &thread->waits[thread->first_wait];
        if (running && wait->start > rest.start)
            charge_running(charger, interval, (struct time_range){rest.start, wait->start}, running);
        rest =
            range_within(rest, (struct time_range){wait->end < rest.end ? wait->end : rest.end, UINT64_MAX});
    }
    charge_running(charger, interval, rest, running);
    thread->wall += (double)running;
    if (thread->wait_count && thread->first_wait == thread->wait_count) {
        free(thread->waits);
        thread->waits = NULL;
        thread->first_wait = thread->wait_count = 0;
    }
}

static void take_interval(void *context, const struct timeline_interval *interval)
{
    const struct charger *charger = context;
    struct charged_thread *thread = &charger->threads[interval->thread];
    if (!interval->unobserved)
        charge_unobserved(charger, interval);
    thread->last = interval->unobserved                                                  ? SEEN_UNOBSERVED
                   : thread->last == SEEN_UNOBSERVED && interval->start == interval->end ? SEEN_PROBE_START
                                                                                         : SEEN_SEGMENT;
    charge_between_waits(charger, thread, interval);
    thread->node = interval->next_node;
    thread->path = interval->next_path;
    thread->time = interval->end;
}

static void take_gap(void *context, const struct timeline_gap *gap)
{
    const struct charger *charger = context;
    struct charged_thread *thread = &charger->threads[gap->thread];
    struct lost_time *lost = &charger->lost[gap->thread];
    if (gap->kind == GAP_LOST && gap->start < gap->end)
        *APPEND(lost->ranges, lost->count) = (struct time_range){gap->start, gap->end};
    thread->last = SEEN_SEGMENT;
    thread->time = gap->end;
}

static void charge_evenly(const struct charger *charger, uint32_t index, struct time_range time,
                          double blocked_share)
{
    const struct charged_thread *thread = &charger->threads[index];
    struct charge charge;
    start_charge(charger, &charge, index, thread->node, thread->path, time);
    charge.costs[EVENT_WALL] = (double)range_length(time);
    charge.blocked = charge.costs[EVENT_WALL] * blocked_share;
    charge.costs[EVENT_CPU] = charge.costs[EVENT_WALL] - charge.blocked;
    pass_on(charger, &charge);
    measure(charger, &charge, 0);
}

/* No reading closes the last segment of a thread that was killed, or was blocked when its process ended. */
static void end_thread(void *context, uint32_t index)
{
    const struct charger *charger = context;
    const struct profile *profile = charger->profile;
    const struct thread *info = &profile->threads[index];
    struct charged_thread *thread = &charger->threads[index];
    free(thread->waits);
    struct time_range tail = range_within((struct time_range){info->start, info->end},
                                          (struct time_range){thread->time, UINT64_MAX});
    double recorded = fmin((double)range_length(tail), (double)info->totals.all[EVENT_WALL] - thread->wall);
    if (recorded <= 0)
        return;
    double blocked_share = fmin(fmax((double)info->totals.blocked - thread->blocked, 0) / recorded, 1);
    bool has_windows = false;
    for (const struct window *window = profile->windows;
         window < END_OF(profile->windows, profile->window_count); window++) {
        has_windows |= window_covers(window, info);
        if (window_covers(window, info) && range_length(range_within(tail, window->time)))
            charge_evenly(charger, index, range_within(tail, window->time), blocked_share);
    }
    if (!has_windows)
        charge_evenly(charger, index, (struct time_range){tail.start, tail.start + (uint64_t)recorded},
                      blocked_share);
}

static void walk(struct charger charger)
{
    const struct profile *profile = charger.profile;
    charger.threads = xcalloc(profile->thread_count, sizeof *charger.threads);
    charger.lost = xcalloc(profile->thread_count, sizeof *charger.lost);
    timeline_walk(profile, &(struct timeline_visitor){.context = &charger,
                                                      .thread_begin = begin_thread,
                                                      .thread_end = end_thread,
                                                      .interval = take_interval,
                                                      .wait = take_wait,
                                                      .gap = take_gap});
    for (uint32_t i = 0; i < profile->thread_count; i++) {
        const struct thread *thread = &profile->threads[i];
        if (!charger.threads[i].has_begun && begin_thread(&charger, i) &&
            !(thread->flags & THREAD_WITHOUT_SHIM))
            take_gap(&charger, &(struct timeline_gap){i, GAP_LOST, thread->start, thread->end});
        if (charger.threads[i].is_wanted)
            samples_charge(profile, i, charger.visitor);
    }
    lost_time_charge(profile, charger.lost, charger.visitor);
    for (size_t i = 0; i < profile->thread_count; i++)
        free(charger.lost[i].ranges);
    free(charger.lost);
    free(charger.threads);
}

static bool load_sums(void *context, uint32_t thread)
{
    const struct charger *charger = context;
    const struct profile *profile = charger->profile;
    const struct charge_visitor *visitor = charger->visitor;
    struct thread_reader reader = {.profile = profile};
    struct unobserved_costs *costs = &charger->unobserved[thread];
    if (profile->threads[thread].every <= 1 ||
        (visitor->wants_thread && !visitor->wants_thread(visitor->context, thread)) ||
        !thread_reader_open(&reader, thread))
        return false;
    reader.excerpt = NULL;
    uint64_t shim_excess;
    struct node_doubt *doubts = calibration_doubts(&reader.stored, &shim_excess);
    for (struct stored_node row; thread_reader_next(&reader, &row);) {
        costs->values =
            grow_for_append(costs->values, costs->node_count, (1 + profile->event_count) * sizeof(double));
        uint32_t node = (uint32_t)costs->node_count;
        *APPEND(costs->owners, costs->node_count) = node;
        if (row.kind == NODE_SAMPLE || row.kind == NODE_FRAME)
            costs->owners[node] = costs->owners[row.parent];
        double *sums = unobserved_of(charger, thread, node) + 1;
        sums[EVENT_CPU] += (double)row.sum[0] - (row.kind == NODE_PART ? 0 : doubts[node].excess);
        for (unsigned i = 0; i < reader.stored.event_count; i++)
            if (reader.events[i].event >= 0)
                sums[reader.events[i].event] += (double)row.sum[1 + i] * reader.events[i].scale;
    }
    free(doubts);
    thread_reader_free(&reader);
    return true;
}

static void take_off(void *context, const struct charge *charge)
{
    const struct charger *charger = context;
    double *node = unobserved_of(charger, charge->thread, charge->node);
    for (unsigned event = EVENT_CPU; node && event < charger->profile->event_count; event++)
        node[1 + event] -= charge->costs[event];
}

static void note_partial(void *context, uint32_t thread, struct time_range time, bool is_known)
{
    (void)time;
    ((struct charger *)context)->unobserved[thread].is_partial |= !is_known;
}

/* Nothing says when the shim's own ticks hit code without hooks, so those count as their caller's. */
static void give_ticks_to_callers(const struct charger *charger, uint32_t thread)
{
    const struct unobserved_costs *costs = &charger->unobserved[thread];
    for (uint32_t node = 0; node < costs->node_count; node++)
        for (unsigned event = 0; costs->owners[node] != node && event < charger->profile->event_count;
             event++)
            unobserved_of(charger, thread, costs->owners[node])[1 + event] +=
                unobserved_of(charger, thread, node)[1 + event];
}

void charges_walk(const struct profile *profile, const struct charge_visitor *visitor)
{
    struct charger charger = {profile, visitor,
                              .unobserved = xcalloc(profile->thread_count, sizeof *charger.unobserved)};
    bool was_unclipped = profile->source->is_unclipped;
    profile->source->is_unclipped = true;
    struct charge_visitor weigher = {&charger, load_sums, take_off, .missing = note_partial};
    if (profile->every > 1)
        walk((struct charger){profile, &weigher, .unobserved = charger.unobserved, .is_weighing = true});
    for (uint32_t i = 0; i < profile->thread_count; i++)
        give_ticks_to_callers(&charger, i);
    walk(charger);
    profile->source->is_unclipped = was_unclipped;
    for (size_t i = 0; i < profile->thread_count; i++) {
        free(charger.unobserved[i].values);
        free(charger.unobserved[i].owners);
    }
    free(charger.unobserved);
}
