#include "analysis/comparison/cost_samples.h"
#include "analysis/profile/calibration.h"
#include <math.h>

/* How much a wait varies on an idle machine. */
static const double WAIT_UNCERTAINTY = 0.02;

/* Time spent preempted says how busy the machine was, not what the program costs. */
static double own_cost(unsigned event, uint64_t cost, uint64_t preempted)
{
    return fmax((double)cost - (event == EVENT_WALL ? (double)preempted : 0), 0);
}

double busy_share(const struct totals *totals)
{
    return (double)totals->preempted / fmax((double)totals->preempted + (double)totals->all[EVENT_CPU], 1);
}

/* On a busy machine, whatever a thread waits for is held up too. */
static double wait_uncertainty(const struct totals *totals)
{
    return WAIT_UNCERTAINTY + busy_share(totals);
}

double discrepancy(const struct totals *totals, unsigned event)
{
    return fabs((double)totals->all[event] - (double)totals->shim[event] - (double)totals->placed[event]);
}

/* If the estimates come to more than was measured, any of them may be too high by that share. */
static double overshoot(const struct totals *totals, unsigned event)
{
    return totals->unplaced[event]
               ? 0
               : fmin(discrepancy(totals, event) / fmax((double)totals->placed[event], 1), 1);
}

struct cost_sample sample_of_path(const struct profile *profile, const struct path *path, unsigned event)
{
    const struct totals *totals = &profile->totals;
    if (event == EVENT_CALLS)
        return (struct cost_sample){.cost = (double)path->costs.calls, .calls = (double)path->costs.calls};
    unsigned on_cpu = event == EVENT_WALL ? EVENT_CPU : event;
    double segments = (double)path->costs.calls, error = (double)path->costs.error[event];
    for (uint32_t child = path->first_child; child != NO_INDEX; child = profile->paths[child].next_sibling)
        segments += (double)profile->paths[child].costs.calls;
    double shim = (double)totals->shim[on_cpu] * segments / fmax(2 * (double)totals->calls, 1);
    double waiting = event == EVENT_WALL ? (double)path->costs.blocked : 0;
    return (struct cost_sample){
        .cost = own_cost(event, path->costs.self[event], path->costs.preempted),
        .calls = (double)path->costs.calls,
        .waiting = waiting,
        .variance = error * error,
        .uncertainty = calibration_error(shim) +
                       overshoot(totals, on_cpu) / 2 * (double)path->costs.self[on_cpu] +
                       wait_uncertainty(totals) * waiting,
    };
}

double whole_cost(const struct profile *profile, unsigned event)
{
    const struct totals *totals = &profile->totals;
    if (event == EVENT_CALLS)
        return (double)totals->calls;
    uint64_t all = totals->all[event], shim = totals->shim[event];
    return own_cost(event, all > shim ? all - shim : 0, totals->preempted);
}
