/*
 * Puts runs on one clock. Runs of one boot share CLOCK_MONOTONIC. Those of different boots are
 * related through the real time at which each boot's monotonic clock read zero.
 */
#include "analysis/profile/source.h"
#include "base/units.h"

struct boot {
    const char *key; /* one of the profile's texts, so its address will do */
    struct run first;
    UT_hash_handle hh;
};

/* A run whose chunk was damaged has no clocks, and goes last. */
static int compare_runs(const void *a_pointer, const void *b_pointer)
{
    const struct run *a = a_pointer, *b = b_pointer;
    int order = ORDER(a->realtime - 1, b->realtime - 1);
    return order ? order : ORDER(a->id, b->id);
}

static const struct run *first_of_boot(struct boot **boots, const struct run *run)
{
    const char *key = *run->boot_id ? run->boot_id : run->host;
    struct boot *boot;
    HASH_FIND_PTR(*boots, &key, boot);
    if (!boot) {
        boot = xcalloc(1, sizeof *boot);
        boot->key = key;
        boot->first = *run;
        HASH_ADD_PTR(*boots, key, boot);
    }
    return &boot->first;
}

static void align_run(struct run *run, const struct run *own, const struct run *reference)
{
    bool same = own == reference;
    uint64_t offset = (own->realtime - own->monotonic) - (reference->realtime - reference->monotonic);
    run->clock_offset = run->realtime ? (int64_t)offset : 0;
    run->clock_error_known = same || (own->clock_error_known && reference->clock_error_known);
    run->clock_error = same || !run->clock_error_known ? 0 : own->clock_error + reference->clock_error;
}

static void state_uncertainty(struct profile *profile)
{
    const struct run *worst = &profile->runs[0];
    for (size_t i = 1; i < profile->run_count && worst->clock_error_known; i++) {
        const struct run *run = &profile->runs[i];
        if (run->realtime && (!run->clock_error_known || run->clock_error > worst->clock_error))
            worst = run;
    }
    if (worst->clock_error_known)
        profile_add_notice(profile, NOTICE_INFO,
                           "timelines of different hosts or boots are aligned by real time, to within %s",
                           format_ns((double)worst->clock_error).text);
    else
        profile_add_notice(profile, NOTICE_WARNING,
                           "timelines of different hosts or boots are aligned by real time, with an unknown "
                           "error: a clock was not synchronised; run NTP or PTP on %s and %s",
                           profile->runs[0].host, worst->host);
}

void align_runs(struct profile *profile)
{
    SORT(profile->runs, profile->run_count, compare_runs);
    struct boot *boots = NULL;
    bool several_clocks = false;
    for (uint32_t i = 0; i < profile->run_count; i++) {
        struct run *run = &profile->runs[i];
        struct run_entry *entry;
        HASH_FIND(hh, profile->source->runs, &run->id, sizeof run->id, entry);
        if (entry)
            entry->index = i;
        const struct run *own = first_of_boot(&boots, run), *reference = first_of_boot(&boots, profile->runs);
        several_clocks |= own != reference && run->realtime;
        align_run(run, own, reference);
    }
    profile->origin = profile->run_count ? profile->runs[0].monotonic : 0;
    if (several_clocks)
        state_uncertainty(profile);
    FREE_HASH(boots);
}
