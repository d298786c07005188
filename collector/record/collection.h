/*
 * Makes one recording of directories and files. Runs that ended with data in shared memory are written
 * out first, and those still going give a snapshot. Signals are captured (signals.h) on the way.
 */
#ifndef PMCB_COLLECTION_H
#define PMCB_COLLECTION_H

#include "live/live.h"
#include "merge/merge.h"
#include "record/account.h"

struct collection {
    /* The caller sets these. */
    const char *output;
    const struct account *owner;
    const char *nameless_run; /* these three are as in struct merge_request */
    uint64_t launched_run, launched_cpu;

    /* Results. */
    size_t going;      /* runs that gave a snapshot because they have not ended */
    size_t unreadable; /* runs whose shared memory could not be read */
    struct merge_result merged;

    struct collected_input *inputs;
    struct live_run **held; /* their snapshots are merged, but their directories lack something */
    char **notices;
    size_t input_count, held_count, notice_count;
};

/* Finds out early whether `output` can be written. This and the rest print their errors. */
bool collection_check_output(const char *output);

/*
 * Adds a directory or a file. `own` is NULL, or a run in that directory that we have been draining,
 * which the collection then closes.
 */
void collection_add(struct collection *collection, const char *path, struct live_run *own);

/* Adds a sentence that every report of the recording shows. */
void collection_add_notice(struct collection *collection, const char *text);

/* Adds a trace in ftrace's text form (ftrace_import()). */
bool collection_add_trace(struct collection *collection, const char *file, const char *clock);

/* On failure nothing is lost. */
bool collection_store(struct collection *collection);

/* True if all that the inputs hold so far is in the output. */
bool collection_is_complete(const struct collection *collection);

/* Once stored: removes a working directory that was added, and the shared memory of its run. */
void collection_remove_working(struct collection *collection, const char *directory);

/* Prints what was merged and where it went. */
void collection_announce(const struct collection *collection);

void collection_free(struct collection *collection);

#endif
