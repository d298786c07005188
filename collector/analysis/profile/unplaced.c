#include "analysis/profile/unplaced.h"
#include "base/arrays.h"
#include "base/memory.h"
#include "base/units.h"
#include "format/samples.h"

#define TELLING_SHARE 0.05

/* Less than this is what any process spends on starting. */
enum { TELLING_NS = 10 * 1000 * 1000, TELLING_COUNT = 500 };

/* A thread this short may end between two samples. */
enum { SHORT_THREAD_NS = 10 * 1000 * 1000 };

enum cause {
    NO_PERF,
    NO_COLLECTOR,
    ESTIMATED,
    KERNEL_HIDDEN,
    TOO_SHORT,
    CUT_OFF,
    BETWEEN_SAMPLES,
    CAUSE_COUNT
};

static const char *const explanations[CAUSE_COUNT] = {
    [NO_PERF] = "perf events were not allowed, so nothing outside hooks and library calls was seen; `pmcb "
                "doctor` says how to allow them",
    [NO_COLLECTOR] = "the shim alone sees little outside hooks and library calls; `pmcb-collect -- COMMAND` "
                     "samples whole paths",
    [ESTIMATED] = "the estimates from one boundary in N fall short of the total; a smaller PMCB_EVERY, or a "
                  "longer run, narrows that",
    [KERNEL_HIDDEN] =
        "that is time in the kernel, such as for page faults, which you may not sample; use sudo, or "
        "`sudo sysctl kernel.perf_event_paranoid=1`",
    [TOO_SHORT] = "it is in threads or processes that ended between samples; give them more to do, or record "
                  "with `--hooks all`",
    [CUT_OFF] = "threads were still running, or were killed, after the last sample was stored; collect the "
                "run with the collector that started it",
    [BETWEEN_SAMPLES] = "it came in bursts or short waits that no sample fell in; record a longer run, or "
                        "name the calls in PMCB_CALLS",
};

static enum cause cause_in(const struct thread *thread, unsigned event)
{
    if (thread->flags & THREAD_NO_PERF && !(thread->flags & THREAD_SAMPLED))
        return NO_PERF;
    if (thread->flags & THREAD_HAS_HOOKS && event == EVENT_CPU && thread->every > 1)
        return ESTIMATED;
    if (!(thread->flags & THREAD_SAMPLED))
        return NO_COLLECTOR;
    if (thread->totals.all[EVENT_CPU] < SHORT_THREAD_NS && event != EVENT_WALL)
        return TOO_SHORT;
    if (thread->flags & THREAD_KERNEL_HIDDEN && event == EVENT_CPU)
        return KERNEL_HIDDEN;
    return thread->ending != ENDING_EXITED && !(thread->flags & THREAD_WITHOUT_SHIM) ? CUT_OFF
                                                                                     : BETWEEN_SAMPLES;
}

/* Unplaced CPU time is unplaced wall time too, and one notice will do. */
static uint64_t unplaced_in(const struct totals *totals, unsigned event)
{
    uint64_t told = event == EVENT_WALL ? totals->unplaced[EVENT_CPU] : 0;
    return totals->unplaced[event] > told ? totals->unplaced[event] - told : 0;
}

static enum cause main_cause(const struct profile *profile, unsigned event)
{
    uint64_t amounts[CAUSE_COUNT] = {0};
    enum cause greatest = 0;
    for (const struct thread *thread = profile->threads;
         thread < END_OF(profile->threads, profile->thread_count); thread++) {
        bool is_cpu =
            event == EVENT_WALL && thread->totals.unplaced[EVENT_CPU] > unplaced_in(&thread->totals, event);
        enum cause cause = cause_in(thread, is_cpu ? EVENT_CPU : event);
        amounts[cause] += thread->totals.unplaced[event];
        greatest = amounts[cause] > amounts[greatest] ? cause : greatest;
    }
    return greatest;
}

static bool is_telling(const struct profile *profile, unsigned event, uint64_t amount)
{
    return amount >= (profile->events[event].is_time ? TELLING_NS : TELLING_COUNT) &&
           (double)amount > TELLING_SHARE * (double)profile->totals.all[event];
}

void describe_unplaced(struct profile *profile)
{
    const struct totals *totals = &profile->totals;
    bool tells_of_cpu = is_telling(profile, EVENT_CPU, totals->unplaced[EVENT_CPU]);
    for (unsigned event = 0; event < profile->event_count; event++) {
        const char *name = profile->events[event].name;
        if (is_telling(profile, event, tells_of_cpu ? unplaced_in(totals, event) : totals->unplaced[event]))
            profile_add_notice(
                profile, NOTICE_WARNING, "%s of %s%s (%s) is unplaced: %s",
                format_percent((double)totals->unplaced[event] / (double)totals->all[event]).text, name,
                event <= EVENT_CPU ? " time" : "", format_cost(name, (double)totals->unplaced[event]).text,
                explanations[main_cause(profile, event)]);
    }
}
