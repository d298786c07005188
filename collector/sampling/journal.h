/* Writes a run's log of samples (format/sample_log.h). Each path is written once, however often it is seen.
 */
#ifndef PMCB_SAMPLING_JOURNAL_H
#define PMCB_SAMPLING_JOURNAL_H

#include "format/sample_log.h"
#include "live/live.h"
#include "unwind/walk.h"

struct journal {
    struct live_run *run;
    struct frame_tree tree;
    size_t frames_written;
    uint32_t module_count;
    uint64_t chunk_count, sample_count, last_time;
    struct byte_buffer calls; /* LOG_CALL fields, which must follow their frames */
    struct byte_buffer fields,
        rows; /* not yet written. Add the fields that need no function here directly. */
};

struct journal journal_new(struct live_run *run);
void journal_free(struct journal *journal);

uint32_t journal_add_module(struct journal *journal, const struct module_identity *identity);

uint32_t journal_frame(struct journal *journal, uint32_t parent, uint32_t module, uint64_t address);
uint32_t journal_stand_in(struct journal *journal, enum stand_in which);

/* The path of `frames`, whose innermost is first, below `outer`. */
uint32_t journal_path(struct journal *journal, uint32_t outer, const struct walked_frame *frames,
                      size_t count);

/* Its thread must be added before the next flush. */
void journal_add_sample(struct journal *journal, const struct logged_sample *sample);

/* What cannot be written is kept for the next time. */
bool journal_flush(struct journal *journal);

#endif
