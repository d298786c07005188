/* Copies each run once, picks each thread's latest state, and names its addresses. */
#include "common/switches.h"
#include "format/periods.h"
#include "merge/naming.h"
#include "merge/state.h"

static bool is_wanted(const struct merge *merge, uint64_t run)
{
    return !merge->request->only_run || run == merge->request->only_run;
}

static bool survey_run(struct merge *merge, size_t input, const struct chunk *chunk)
{
    struct stored_run stored;
    if (!stored_run_parse(&stored, chunk))
        return false;
    struct input *files = merge->inputs.files;
    if (!is_wanted(merge, stored.id) && files[input].kind == FILE_RUN)
        for (size_t i = input; i < merge->inputs.count && inputs_share_name(&files[input], &files[i]); i++)
            files[i].ignored = true;
    if (!is_wanted(merge, stored.id) || merge_find_run(merge, stored.id))
        return true;
    struct merged_run *run = xcalloc(1, sizeof *run);
    run->id = stored.id;
    run->host = slice_text(stored.host);
    HASH_ADD(hh, merge->runs, id, sizeof run->id, run);
    merge->found_anything = true;
    merge->too_large |= HASH_COUNT(merge->runs) > MAX_RUNS;
    chunk_writer_add(merge->writer, CHUNK_RUN, chunk->bytes, chunk->size);
    return true;
}

/* A thread that is only ever seen from outside can have the same end twice, with more counted later. */
static bool replaces(const struct merged_thread *offered, const struct merged_thread *held)
{
    if (offered->end != held->end)
        return offered->end > held->end;
    if (offered->final != held->final)
        return offered->final;
    return offered->records >= held->records;
}

/* Returns the thread if this state of it, which is in merge->parsed, is now the chosen one. */
static struct merged_thread *offer_thread(struct merge *merge, size_t input, const struct chunk *chunk)
{
    const uint64_t *number = merge->parsed.number;
    if (!is_wanted(merge, number[THREAD_RUN]))
        return NULL;
    struct merged_thread offered = {
        .id = number[THREAD_ID],
        .run = number[THREAD_RUN],
        .pid = number[THREAD_PID],
        .tid = number[THREAD_TID],
        .start = number[THREAD_START],
        .end = number[THREAD_END],
        .wall = number[THREAD_WALL],
        .cpu = number[THREAD_CPU],
        .flags = number[THREAD_FLAGS],
        .records = number[THREAD_RECORDS],
        .final = number[THREAD_ENDING] != ENDING_RUNNING,
        .input = input,
        .offset = chunk->offset,
    };
    struct merged_thread *held = merge_find_thread(merge, offered.id);
    if (!held) {
        *(held = xmalloc(sizeof *held)) = offered;
        HASH_ADD(hh, merge->threads, id, sizeof held->id, held);
    } else if (replaces(&offered, held)) {
        offered.hh = held->hh;
        offered.off = held->off;
        *held = offered;
    } else {
        return NULL;
    }
    struct merged_run *run = merge_find_run(merge, offered.run);
    if (run && !(offered.flags & THREAD_WITHOUT_SHIM)) {
        run->has_shim = true;
        run->every = number[THREAD_EVERY];
    }
    merge->found_anything = true;
    merge->too_large |= HASH_COUNT(merge->threads) > MAX_THREADS;
    set_add(&merge->hosts, merge->parsed.host.bytes, slice_text_length(merge->parsed.host));
    set_add(&merge->processes, &number[THREAD_PROCESS], sizeof *number);
    name_thread_addresses(merge->names, merge->symbols, &merge->parsed);
    return held;
}

static bool survey_thread(struct merge *merge, size_t input, const struct chunk *chunk)
{
    if (!stored_thread_parse(&merge->parsed, chunk))
        return false;
    offer_thread(merge, input, chunk);
    return true;
}

void survey_joined_thread(struct merge *merge, struct byte_buffer joined)
{
    struct chunk chunk = {CHUNK_THREAD, joined.bytes, joined.size, 0};
    struct merged_thread *thread =
        chunk.size <= MAX_CHUNK_BYTES && stored_thread_parse(&merge->parsed, &chunk)
            ? offer_thread(merge, 0, &chunk)
            : NULL;
    if (thread)
        thread->joined = joined;
    else
        free(joined.bytes);
}

static bool survey_samples(struct merge *merge, const struct chunk *chunk)
{
    struct merged_run *run = merge_find_run(merge, sample_log_run(chunk));
    if (run && !run->log)
        run->log = xcalloc(1, sizeof *run->log);
    return !run || sample_log_add(run->log, chunk);
}

/* Takes over what an earlier merge noted. */
static bool survey_ending(struct merge *merge, const struct chunk *chunk)
{
    struct wire_reader in = wire_reader(chunk->bytes, chunk->size);
    for (struct field field; get_field(&in, &field);) {
        if (field.id == END_NOTICE || field.id == END_DAMAGE) {
            char *sentence = slice_text(field_slice(&field));
            merge_add_sentence(merge, field.id, sentence);
            free(sentence);
        } else if (field.id == END_COVERAGE) {
            struct wire_reader rows = wire_reader(field.bytes, field.size);
            struct coverage coverage;
            for (uint64_t id; get_coverage(&rows, &id, &coverage);) {
                const struct merged_thread *thread = coverage.trimmed ? merge_find_thread(merge, id) : NULL;
                struct merged_run *run = thread ? merge_find_run(merge, thread->run) : NULL;
                if (run)
                    run->trimmed = true;
            }
        }
    }
    merge->found_anything = true;
    return !in.failed;
}

static bool survey_chunk(struct merge *merge, size_t input, const struct chunk *chunk)
{
    switch ((unsigned)chunk->type) {
    case CHUNK_PERIODS:
    case CHUNK_SWITCH:
        if (!merge->request->skip_timeline)
            copy_chunk_once(merge, chunk);
        return true;
    case CHUNK_SAMPLE_LOG:
        return survey_samples(merge, chunk);
    case CHUNK_RUN:
        return survey_run(merge, input, chunk);
    case CHUNK_THREAD:
        return survey_thread(merge, input, chunk);
    case CHUNK_SYMBOLS:
        return name_table_read(merge->names, chunk);
    default:
        return survey_ending(merge, chunk);
    }
}

static void survey_input(struct merge *merge, size_t index, struct chunk_reader *reader)
{
    const struct input *input = &merge->inputs.files[index];
    unsigned types = CHUNKS_OF(CHUNK_RUN) | CHUNKS_OF(CHUNK_THREAD) | CHUNKS_OF(CHUNK_SYMBOLS) |
                     CHUNKS_OF(CHUNK_END) | CHUNKS_OF(CHUNK_PERIODS) | CHUNKS_OF(CHUNK_SWITCH) |
                     CHUNKS_OF(CHUNK_SAMPLE_LOG);
    bool malformed = false, ended = false;
    chunk_reader_check_all(reader);
    for (struct chunk chunk; !input->ignored && !merge->too_large && !merge_is_cancelled(merge) &&
                             chunk_reader_next(reader, types, &chunk);) {
        malformed |= !survey_chunk(merge, index, &chunk);
        ended |= chunk.type == CHUNK_END;
        merge_report_progress(merge, reader);
    }
    const struct read_status *status = chunk_reader_status(reader);
    if (malformed || status->damaged_bytes)
        merge_note_damage(merge, input, "is damaged");
    else if (status->cut || (input->kind == FILE_RECORDING && !ended))
        merge_note_damage(merge, input,
                          input->kind == FILE_RUN ? "is cut short, or was being written" : "is cut short");
    merge->done += status->size;
}

/* One bad file among a directory's should not cost the rest, but one that the user named is an error. */
bool survey_inputs(struct merge *merge)
{
    for (size_t i = 0; i < merge->inputs.count; i++) {
        struct input *input = &merge->inputs.files[i];
        if (input->ignored || (input->name_offset && !holds_threads(input)))
            continue;
        const char *cause;
        struct chunk_reader *reader = input_try(input, &cause);
        if (!reader && !input->name_offset)
            return fail("%s", cause);
        if (!reader) {
            merge_note_unread(merge, cause);
            input->ignored = true;
        } else if (holds_threads(input)) {
            survey_input(merge, i, reader);
        }
        chunk_reader_close(reader);
    }
    return !merge->too_large ||
           fail("a recording holds at most %d threads and %d runs; merge fewer at a time", MAX_THREADS,
                MAX_RUNS);
}
