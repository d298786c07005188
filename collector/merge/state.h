/* What the steps of a merge share. Private to merge/. */
#ifndef PMCB_MERGE_STATE_H
#define PMCB_MERGE_STATE_H

#include "base/tables.h"
#include "format/ending.h"
#include "format/names.h"
#include "format/sample_log.h"
#include "merge/inputs.h"
#include "merge/merge.h"

struct merged_run {
    uint64_t id;
    bool trimmed; /* its timeline reached the size limit */
    bool has_shim;
    uint64_t every;
    uint64_t own_cpu; /* of our own helpers among its processes */
    char *host;
    struct sample_log *log;
    struct merged_thread **partners; /* of the log's threads, during the join */
    UT_hash_handle hh;
};

struct merged_thread {
    uint64_t id, run, pid, tid, start, end, wall, cpu, flags, records;
    bool final; /* not a snapshot */
    size_t input;
    uint64_t offset;           /* of its chosen chunk in that input */
    struct byte_buffer joined; /* replaces that chunk, if it has bytes */
    struct off_times *off;     /* these three serve the join */
    bool is_paired, shares_life;
    uint64_t first_record;
    struct coverage coverage;
    UT_hash_handle hh;
};

struct set_entry {
    UT_hash_handle hh;
    uint8_t key[];
};

struct merge {
    const struct merge_request *request;
    struct merge_result *result;
    struct inputs inputs;
    struct chunk_writer *writer;
    struct name_table *names;
    struct symbols *symbols;
    struct stored_thread parsed;

    struct merged_run *runs;
    struct merged_thread *threads;
    struct set_entry *hosts, *processes, *kernel_chunks, *missing_threads, *sentences;
    struct byte_buffer packets, ending;
    struct byte_buffer joined_packets; /* the timelines that the join has made */
    bool found_anything, too_large;
    uint64_t done, total; /* bytes of input */
};

/* Returns true if the key is new. */
bool set_add(struct set_entry **set, const void *key, size_t size);

struct merged_run *merge_find_run(const struct merge *merge, uint64_t id);
struct merged_thread *merge_find_thread(const struct merge *merge, uint64_t id);

/* These add to the END chunk. */
void merge_add_sentence(struct merge *merge, enum end_field field, const char *text);
void merge_note_unread(struct merge *merge, const char *sentence);
void merge_note_damage(struct merge *merge, const struct input *input, const char *how);

void merge_report_progress(const struct merge *merge, const struct chunk_reader *reader);

static inline bool merge_is_cancelled(const struct merge *merge)
{
    return merge->request->cancelled && *merge->request->cancelled;
}

static inline bool holds_threads(const struct input *input)
{
    return input->kind == FILE_RUN || input->kind == FILE_RECORDING;
}

static inline bool holds_streams(const struct merge *merge, const struct input *input)
{
    return !input->ignored && input->kind != FILE_RUN && !merge->request->skip_timeline;
}

/* The first and last steps: survey.c and streams.c. */
bool survey_inputs(struct merge *merge);

/* Takes over a THREAD chunk that the join has made. */
void survey_joined_thread(struct merge *merge, struct byte_buffer joined);

/* Between those steps: join/run.c. */
void join_samples(struct merge *merge);

void copy_streams(struct merge *merge);
bool copy_chunk_once(struct merge *merge, const struct chunk *chunk);

#endif
