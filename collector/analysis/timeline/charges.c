#include "analysis/timeline/charges.h"
#include "analysis/profile/excerpt.h"
#include "analysis/profile/source.h"
#include "analysis/timeline/lost_time.h"
#include "analysis/timeline/timeline.h"
#include <math.h>

/* The shim's mean tick period, and how many ticks that assumption outweighs. */
static const double TICK_NS = 337500, ASSUMED_TICKS = 20;

struct charged_thread {
    bool has_begun;
    uint32_t node, path;         /* where it is */
    uint64_t time;               /* of its last reading */
    double wall, blocked;        /* so far */
    struct timeline_wait *waits; /* that no interval has covered yet, from `first_wait` */
    size_t first_wait, wait_count;

    /* For the time in which boundaries passed unobserved. */
    bool was_unobserved;
    double rates[PROFILE_MAX_EVENTS]; /* of the events in the last such interval, for each ns */
    double unobserved_cpu, tick_weights;
};

struct charger {
    const struct profile *profile;
    const struct charge_visitor *visitor;
    struct charged_thread *threads;
    struct lost_time *lost; /* by thread */
};

static bool begin_thread(void *context, uint32_t thread)
{
    struct charger *charger = context;
    const struct charge_visitor *visitor = charger->visitor;
    charger->threads[thread].has_begun = true;
    charger->threads[thread].time = charger->profile->threads[thread].start;
    return !visitor->wants_thread || visitor->wants_thread(visitor->context, thread);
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

static void measure(const struct charger *charger, const struct charge *own, double shim_time)
{
    if (!charger->visitor->measured)
        return;
    struct charge all = *own, shim;
    start_charge(charger, &shim, own->thread, 0, ROOT_PATH, own->time);
    all.costs[EVENT_WALL] += shim.costs[EVENT_WALL] = shim_time;
    all.costs[EVENT_CPU] += shim.costs[EVENT_CPU] = shim_time;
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
    charger->visitor->charge(charger->visitor->context, &charge);
    measure(charger, &charge, 0);
}

/*
 * After unobserved boundaries, a segment is shown from the first tick that hit it. That tick also stands for
 * a period, less what was shown, of the unobserved time. Faults and waits are no such fair sample.
 */
static void charge_tick(const struct charger *charger, struct charged_thread *thread,
                        const struct timeline_interval *interval)
{
    const struct profile *profile = charger->profile;
    double shown = (double)interval->costs[EVENT_CPU];
    if (interval->start == interval->end || thread->first_wait < thread->wait_count ||
        profile->threads[interval->thread].flags & THREAD_NO_PERF)
        return;
    for (unsigned event = EVENT_CPU + 1; event < profile->event_count; event++)
        if (interval->costs[event] && profile->events[event].methods == 1U << READ_RING && shown < TICK_NS)
            return;
    double weight = shown < TICK_NS ? TICK_NS - shown : TICK_NS / 2, assumed = ASSUMED_TICKS * TICK_NS;
    thread->tick_weights += weight;
    double cpu = weight * fmin((thread->unobserved_cpu + assumed) / (thread->tick_weights + assumed), 1.25);

    /* At the moment of the tick, so that it falls within the same exact call. */
    struct charge charge;
    start_charge(charger, &charge, interval->thread, interval->node, interval->path,
                 (struct time_range){interval->start, interval->start});
    for (unsigned event = 0; event < profile->event_count; event++)
        charge.costs[event] = event <= EVENT_CPU ? cpu : cpu * thread->rates[event];
    charge.variance = cpu * cpu;
    charger->visitor->charge(charger->visitor->context, &charge);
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
        charger->visitor->charge(charger->visitor->context, &charge);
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
    if (interval->unobserved) {
        thread->unobserved_cpu += (double)interval->costs[EVENT_CPU];
        for (unsigned event = EVENT_CPU + 1; event < charger->profile->event_count; event++)
            thread->rates[event] =
                (double)interval->costs[event] / fmax((double)interval->costs[EVENT_CPU], 1);
    } else if (thread->was_unobserved) {
        charge_tick(charger, thread, interval);
    }
    thread->was_unobserved = interval->unobserved;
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
    thread->was_unobserved = false;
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
    charger->visitor->charge(charger->visitor->context, &charge);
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
    for (const struct window *window = profile->windows; window < profile->windows + profile->window_count;
         window++) {
        has_windows |= window_covers(window, info);
        if (window_covers(window, info) && range_length(range_within(tail, window->time)))
            charge_evenly(charger, index, range_within(tail, window->time), blocked_share);
    }
    if (!has_windows)
        charge_evenly(charger, index, (struct time_range){tail.start, tail.start + (uint64_t)recorded},
                      blocked_share);
}

void charges_walk(const struct profile *profile, const struct charge_visitor *visitor)
{
    struct charger charger = {profile, visitor, xcalloc(profile->thread_count, sizeof *charger.threads),
                              xcalloc(profile->thread_count, sizeof *charger.lost)};
    bool was_unclipped = profile->source->is_unclipped;
    profile->source->is_unclipped = true;
    timeline_walk(profile, &(struct timeline_visitor){.context = &charger,
                                                      .thread_begin = begin_thread,
                                                      .thread_end = end_thread,
                                                      .interval = take_interval,
                                                      .wait = take_wait,
                                                      .gap = take_gap});
    for (uint32_t i = 0; i < profile->thread_count; i++) {
        const struct thread *thread = &profile->threads[i];
        if (!charger.threads[i].has_begun && begin_thread(&charger, i))
            take_gap(&charger, &(struct timeline_gap){i, GAP_LOST, thread->start, thread->end});
    }
    lost_time_charge(profile, charger.lost, visitor);
    profile->source->is_unclipped = was_unclipped;
    for (size_t i = 0; i < profile->thread_count; i++)
        free(charger.lost[i].ranges);
    free(charger.lost);
    free(charger.threads);
}
