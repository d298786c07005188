/* What a profile keeps of its file, so that threads can be read again. Private to analysis/. */
#ifndef PMCB_ANALYSIS_SOURCE_H
#define PMCB_ANALYSIS_SOURCE_H

#include "analysis/profile/inlined.h"
#include "analysis/profile/profile.h"
#include "base/tables.h"
#include "format/ending.h"
#include "format/names.h"

struct thread_entry {
    uint64_t id;
    uint32_t index;  /* in the profile */
    uint64_t offset; /* of its chunk */
    struct coverage coverage;
    UT_hash_handle hh;
};

/* There is one for each distinct text of the profile, so equal texts have equal addresses. */
struct text_entry {
    uint32_t region; /* the index of the region with this name, plus 1 */
    bool fired;      /* it is a trigger that fired */
    UT_hash_handle hh;
    char text[];
};

struct run_entry {
    uint64_t id;
    uint32_t index;
    UT_hash_handle hh;
};

struct profile_source {
    struct chunk_reader *reader;
    struct profile_scope scope;
    struct name_table *names;
    struct inlined_functions *inlined;
    struct path_set *path_set;
    struct tally *tally; /* holds the costs of paths and functions */
    struct text_entry *texts;
    struct run_entry *runs;
    struct thread_entry *threads;
    struct thread_entry **thread_entries; /* by index */
    uint64_t *totals, *region_totals;
    const char **name_hints;
    size_t name_hint_count;
    bool has_merge_notice; /* the collector said something about this recording */
    bool has_switches;     /* between paused and recording */
    bool is_unclipped;     /* for now, walks of the timeline ignore the excerpt */
    bool filtered;         /* some threads were left out */
};

struct text_entry *source_text(struct profile_source *source, struct slice text);
struct text_entry *source_string(struct profile_source *source, const char *text);
struct thread_entry *source_thread(const struct profile_source *source, uint64_t id);

/* Steps of loading: scan.c, align.c, windows.c, globs.c and diagnose.c. */
bool scan_recording(struct profile *profile);
void align_runs(struct profile *profile);
void find_windows(struct profile *profile);
void mark_exact_library_calls(struct profile *profile);
void find_unmatched_settings(struct profile *profile);
void describe_folded_functions(struct profile *profile);
void describe_declined(struct profile *profile);
void describe_distortion(struct profile *profile);
void diagnose_profile(struct profile *profile);

/* The end of a notice about a glob that matched nothing: "; ..." or "". `similar` is such an end too. Free
 * it. */
char *explain_absent_name(const struct profile *profile, const char *glob, const char *similar);

#endif
