#include "sampling/probes.h"

#include "base/units.h"
#include "common/system.h"
#include "sampling/probed_thread.h"
#include <errno.h>

/* The kernel takes some 10 ms to remove each, one after another. */
enum { MAX_OPEN_PROBES = 1000 };

/* The two traps of a call cost a thread up to 20 us in a virtual machine. */
enum { MAX_CALLS_PER_SECOND = 10000, TELLING_CALLS = 1000 };
#define RATE_INTERVAL (100 * MILLISECOND)

enum { ALL_RINGS = 128 << 20, LARGEST_RING = 8 << 20, SMALLEST_RING = 256 << 10 };

struct probes {
    struct sampler *sampler;
    struct probe_sites sites;
    struct probed_thread **threads;
    size_t thread_count;
    int pmu;
    uint64_t threads_offered, late_threads, unprobed_threads;
    uint64_t began, rates_checked;
};

static size_t ring_bytes(const struct probes *probes)
{
    size_t bytes = LARGEST_RING,
           threads = most(probes->thread_count, HASH_COUNT(probes->sampler->tasks.threads));
    while (bytes > SMALLEST_RING && bytes * threads > ALL_RINGS)
        bytes /= 2;
    return bytes;
}

/* Threads are listed in the order of their numbers. */
static const struct sampled_thread *next_new_thread(const struct probes *probes)
{
    const struct sampled_thread *sampled = probes->sampler->tasks.threads;
    while (sampled && sampled->logged.number < probes->threads_offered)
        sampled = sampled->hh.next;
    return sampled;
}

/* Returns the last errno of a thread that still exists, or 0. */
static int probe_new_threads(struct probes *probes)
{
    int last_error = 0;
    for (const struct sampled_thread *sampled; (sampled = next_new_thread(probes));) {
        int error = EMFILE;
        probes->threads_offered = sampled->logged.number + 1;
        if ((probes->thread_count + 1) * probes->sites.count <= MAX_OPEN_PROBES) {
            struct probed_thread *thread = *APPEND(probes->threads, probes->thread_count) =
                xcalloc(1, sizeof *thread);
            thread->tid = sampled->tid;
            thread->number = sampled->logged.number;
            thread->now = sampled->logged.start;
            error =
                probed_thread_open(thread, &probes->sites, probes->sampler, probes->pmu, ring_bytes(probes));
        }
        probes->unprobed_threads += error && error != ESRCH;
        last_error = error && error != ESRCH ? error : last_error;
    }
    probes->threads_offered = probes->sampler->tasks.thread_count;
    return last_error;
}

static void explain_failure(struct journal *journal, int error)
{
    const char *cause = error == EACCES || error == EPERM ? "uprobes take CAP_SYS_ADMIN, so use sudo"
                        : error == ENOENT                 ? "this kernel has no uprobes"
                                                          : strerror(error);
    probe_notice(journal,
                 "the named functions are sampled, not hooked: %s; or start the program under pmcb-collect",
                 cause);
}

struct probes *probes_start(struct sampler *sampler, const struct settings *settings)
{
    if (!settings || !(settings->text[SETTING_HOOKS] || settings->text[SETTING_EXACT]))
        return NULL;
    struct probes *probes = xcalloc(1, sizeof *probes);
    probes->sampler = sampler;
    probes->pmu = (int)read_number("/sys/bus/event_source/devices/uprobe/type", 0);
    probe_sites_find(&probes->sites, &sampler->tasks.images, settings, &sampler->journal);
    sampler_drain(sampler);
    int error = !probes->sites.count ? 0 : probes->pmu ? probe_new_threads(probes) : ENOENT;
    probes->began = probes->rates_checked = read_clock(CLOCK_MONOTONIC);
    bool has_failed =
        error && (!probes->pmu || probes->unprobed_threads == HASH_COUNT(sampler->tasks.threads));
    if (has_failed)
        explain_failure(&sampler->journal, error);
    if (probes->sites.count && !has_failed)
        return probes;
    probes_free(probes);
    return NULL;
}

/* Time that the thread had to wait for a CPU would hide its rate. */
static bool is_too_hot(const struct probed_thread *thread, struct open_probe *probe, uint64_t now)
{
    uint64_t hits = excess(probe_hits(probe), probe->hits_before), time = now - thread->preempted;
    if (hits < TELLING_CALLS)
        return false;
    uint64_t elapsed = excess(time, probe->time_before);
    probe->hits_before += hits;
    probe->time_before = time;
    return hits * (SECOND / MAX_CALLS_PER_SECOND) > elapsed;
}

static bool find_hot_functions(struct probes *probes, uint64_t now)
{
    bool has_found = false;
    for (size_t i = 0; i < probes->thread_count; i++) {
        for (size_t site = 0; site < probes->sites.count; site++) {
            struct probed_function *function = probes->sites.all[site].entry_of;
            struct open_probe *probe = &probes->threads[i]->probes[site];
            if (!function || function->is_dropped || !is_too_hot(probes->threads[i], probe, now))
                continue;
            function->is_dropped = has_found = true;
            probe_notice(&probes->sampler->journal,
                         "calls of %s were counted only for the first %s: at over %s a second in one thread, "
                         "probes slow "
                         "the process; name one of its callers, or start the program under pmcb-collect",
                         function->name, format_ns((double)(now - probes->began)).text,
                         format_exact(MAX_CALLS_PER_SECOND).text);
        }
    }
    probes->rates_checked = now;
    return has_found;
}

void probes_drain(struct probes *probes)
{
    if (!probes)
        return;
    for (size_t i = 0; i < probes->thread_count; i++)
        probed_thread_drain(probes->threads[i], &probes->sites, probes->sampler);
    uint64_t now = read_clock(CLOCK_MONOTONIC);
    if (now - probes->rates_checked < RATE_INTERVAL || !find_hot_functions(probes, now))
        return;
    for (size_t i = 0; i < probes->thread_count; i++)
        probed_thread_drop(probes->threads[i], &probes->sites, probes->sampler);
    for (size_t i = 0; i < probes->thread_count; i++)
        probed_thread_remove_unneeded(probes->threads[i], &probes->sites);
}

void probes_follow_threads(struct probes *probes)
{
    if (!probes || probes->threads_offered == probes->sampler->tasks.thread_count)
        return;
    probes->late_threads += probes->sampler->tasks.thread_count - probes->threads_offered;
    probe_new_threads(probes);
}

bool probes_are_at(const struct probes *probes, uint64_t address)
{
    for (size_t i = 0; probes && i < probes->sites.count; i++)
        if (address - probes->sites.all[i].address <= 1) /* x86-64 traps after its one-byte breakpoint */
            return true;
    return false;
}

static void drop_all(struct probes *probes)
{
    for (size_t i = 0; i < probes->sites.function_count; i++)
        probes->sites.functions[i].is_dropped = true;
}

void probes_stop(struct probes *probes)
{
    if (!probes)
        return;
    struct journal *journal = &probes->sampler->journal;
    uint64_t jumped_out = 0;
    drop_all(probes);
    for (size_t i = 0; i < probes->thread_count; i++) {
        probed_thread_drop(probes->threads[i], &probes->sites, probes->sampler);
        jumped_out += probes->threads[i]->jumped_out;
    }
    if (jumped_out)
        probe_notice(
            journal,
            "%s call%s left by an exception, a longjmp or a change of stacks, and %s counted but not timed",
            format_exact(jumped_out).text, jumped_out == 1 ? " was" : "s were",
            jumped_out == 1 ? "is" : "are");
    if (probes->late_threads)
        probe_notice(journal,
                     "%s thread%s began during the recording; calls in a thread's first few milliseconds are "
                     "not counted",
                     format_exact(probes->late_threads).text, plural(probes->late_threads));
    if (probes->unprobed_threads)
        probe_notice(journal,
                     "calls in %s thread%s are not counted: --pid sets at most %d probes, and each thread "
                     "needs %zu; name fewer functions",
                     format_exact(probes->unprobed_threads).text, plural(probes->unprobed_threads),
                     MAX_OPEN_PROBES, probes->sites.count);
}

void probes_free(struct probes *probes)
{
    if (!probes)
        return;
    drop_all(probes);
    for (size_t i = 0; i < probes->thread_count; i++) {
        probed_thread_remove_unneeded(probes->threads[i], &probes->sites);
        probed_thread_close(probes->threads[i]);
        free(probes->threads[i]);
    }
    probe_sites_free(&probes->sites);
    free(probes->threads);
    free(probes);
}
