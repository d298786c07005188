/*
 * Merges what runs left behind into one self-contained .pmcb file.
 *
 * Whatever is given twice counts once: a run, a thread (its latest state wins), a timeline record,
 * and a KERNEL chunk with the same bytes. KERNEL chunks are otherwise copied as they are, in order.
 */
#ifndef PMCB_MERGE_H
#define PMCB_MERGE_H

#include "common/settings.h"
#include <sys/types.h>

struct merge_request {
    const char *output; /* may be one of the inputs; a previous file is kept as OUTPUT.old */

    /*
     * Directories, .pmcb files, and single NAME.run (with its NAME.timeline) or NAME.kernel files.
     * A directory gives its NAME.run, NAME.timeline and NAME.kernel files. Put a live snapshot
     * after the directory of its run.
     */
    const char *const *inputs;
    size_t input_count;
    const char *nameless_run; /* optional: the path of a NAME.run file that lacks the suffix */

    uint64_t only_run; /* if not 0, other runs and the files that share their NAME are left out */

    const char *const *notices; /* sentences that every report of the recording shows */
    size_t notice_count;

    bool has_owner; /* give the file to `owner` and `group` */
    uid_t owner;
    gid_t group;

    /* Optional: the kernel's figure for the CPU time of a run, for a notice if the profile holds less. */
    uint64_t launched_run, launched_cpu;

    bool skip_timeline;      /* for a quick look at a live run */
    struct symbols *symbols; /* optional: lets one merge use the files that an earlier one read */

    /* Optional. Called often, with bytes of input. */
    void (*progress)(void *context, uint64_t done, uint64_t total);
    void *context;
    const bool *cancelled; /* optional: once it is true, the merge fails and writes nothing */
};

struct merge_result {
    size_t runs, hosts, processes, threads;
    size_t unread_files; /* damaged or refused, so do not delete the inputs; notices name them */
    uint64_t bytes;
    bool kept_old;
};

/* Fails if an input cannot be opened, if no input holds anything, or if the output cannot be written. */
bool merge_recordings(const struct merge_request *request, struct merge_result *result);

#endif
