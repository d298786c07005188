/*
 * The inputs are read three times, and only an index of their threads stays in memory:
 *
 *   1. survey   copies each run once, picks each thread's latest state and names its addresses
 *   2. threads  copies the chosen threads, after the names
 *   3. streams  copies kernel events and timeline packets, without repeats
 *
 * So the profile comes first in the file, and a file that is cut short loses timeline only.
 */
#include "merge/merge.h"
#include "base/tables.h"
#include "common/chunk.h"
#include "format/ending.h"
#include "format/explain.h"
#include "merge/inputs.h"
#include "merge/naming.h"
#include <unistd.h>
#include <zlib.h>

enum { TIMELINE_CHUNK_BYTES = 256 << 10, MAX_SENTENCES = 200 };

struct merged_run {
    uint64_t id;
    bool trimmed; /* its timeline reached the size limit */
    UT_hash_handle hh;
};

struct merged_thread {
    uint64_t id, run, end, records;
    bool final; /* not a snapshot */
    size_t input;
    uint64_t offset; /* of its chosen chunk in that input */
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
    struct set_entry *hosts, *processes, *kernel_chunks, *sentences;
    struct byte_buffer packets, ending;
    bool found_anything, too_large;
    uint64_t done, total; /* bytes of input */
};

/* Returns true if the key is new. */
static bool set_add(struct set_entry **set, const void *key, size_t size)
{
    struct set_entry *entry;
    key = size ? key : "";
    HASH_FIND(hh, *set, key, size, entry);
    if (entry)
        return false;
    entry = xmalloc(sizeof *entry + size);
    memcpy(entry->key, key, size);
    HASH_ADD_KEYPTR(hh, *set, entry->key, size, entry);
    return true;
}

static void add_sentence(struct merge *merge, enum end_field field, const char *text)
{
    if (HASH_COUNT(merge->sentences) < MAX_SENTENCES && set_add(&merge->sentences, text, strlen(text)))
        buffer_add_text(&merge->ending, field, text);
}

static void note_unread(struct merge *merge, const char *sentence)
{
    merge->result->unread_files++;
    add_sentence(merge, END_DAMAGE, sentence);
}

static void note_damage(struct merge *merge, const struct input *input, const char *how)
{
    char sentence[MESSAGE_BYTES];
    explain(sentence, "%s %s; what was intact in it was merged", input->path, how);
    note_unread(merge, sentence);
}

static struct merged_run *find_run(const struct merge *merge, uint64_t id)
{
    struct merged_run *run;
    HASH_FIND(hh, merge->runs, &id, sizeof id, run);
    return run;
}

static struct merged_thread *find_thread(const struct merge *merge, uint64_t id)
{
    struct merged_thread *thread;
    HASH_FIND(hh, merge->threads, &id, sizeof id, thread);
    return thread;
}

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
    if (!is_wanted(merge, stored.id) || find_run(merge, stored.id))
        return true;
    struct merged_run *run = xcalloc(1, sizeof *run);
    run->id = stored.id;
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

static bool survey_thread(struct merge *merge, size_t input, const struct chunk *chunk)
{
    if (!stored_thread_parse(&merge->parsed, chunk))
        return false;
    const uint64_t *number = merge->parsed.number;
    if (!is_wanted(merge, number[THREAD_RUN]))
        return true;
    struct merged_thread offered = {
        .id = number[THREAD_ID],
        .run = number[THREAD_RUN],
        .end = number[THREAD_END],
        .records = number[THREAD_RECORDS],
        .final = number[THREAD_ENDING] != ENDING_RUNNING,
        .input = input,
        .offset = chunk->offset,
    };
    struct merged_thread *held = find_thread(merge, offered.id);
    if (!held) {
        *(held = xmalloc(sizeof *held)) = offered;
        HASH_ADD(hh, merge->threads, id, sizeof held->id, held);
    } else if (replaces(&offered, held)) {
        offered.hh = held->hh;
        *held = offered;
    } else {
        return true;
    }
    merge->found_anything = true;
    merge->too_large |= HASH_COUNT(merge->threads) > MAX_THREADS;
    set_add(&merge->hosts, merge->parsed.host.bytes, slice_text_length(merge->parsed.host));
    set_add(&merge->processes, &number[THREAD_PROCESS], sizeof *number);
    name_thread_addresses(merge->names, merge->symbols, &merge->parsed);
    return true;
}

/* Takes over what an earlier merge noted. */
static bool survey_ending(struct merge *merge, const struct chunk *chunk)
{
    struct wire_reader in = wire_reader(chunk->bytes, chunk->size);
    for (struct field field; get_field(&in, &field);) {
        if (field.id == END_NOTICE || field.id == END_DAMAGE) {
            char *sentence = slice_text(field_slice(&field));
            add_sentence(merge, field.id, sentence);
            free(sentence);
        } else if (field.id == END_COVERAGE) {
            struct wire_reader rows = wire_reader(field.bytes, field.size);
            struct coverage coverage;
            for (uint64_t id; get_coverage(&rows, &id, &coverage);) {
                const struct merged_thread *thread = coverage.trimmed ? find_thread(merge, id) : NULL;
                struct merged_run *run = thread ? find_run(merge, thread->run) : NULL;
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
    switch (chunk->type) {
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

static void report_progress(const struct merge *merge, const struct chunk_reader *reader)
{
    if (merge->request->progress)
        merge->request->progress(merge->request->context, merge->done + chunk_reader_status(reader)->offset,
                                 merge->total);
}

static void survey_input(struct merge *merge, size_t index, struct chunk_reader *reader)
{
    const struct input *input = &merge->inputs.files[index];
    unsigned types =
        CHUNKS_OF(CHUNK_RUN) | CHUNKS_OF(CHUNK_THREAD) | CHUNKS_OF(CHUNK_SYMBOLS) | CHUNKS_OF(CHUNK_END);
    bool malformed = false, ended = false;
    chunk_reader_check_all(reader);
    for (struct chunk chunk;
         !input->ignored && !merge->too_large && chunk_reader_next(reader, types, &chunk);) {
        malformed |= !survey_chunk(merge, index, &chunk);
        ended |= chunk.type == CHUNK_END;
        report_progress(merge, reader);
    }
    const struct read_status *status = chunk_reader_status(reader);
    if (malformed || status->damaged_bytes)
        note_damage(merge, input, "is damaged");
    else if (status->cut || (input->kind == FILE_RECORDING && !ended))
        note_damage(merge, input,
                    input->kind == FILE_RUN ? "is cut short, or was being written" : "is cut short");
    merge->done += status->size;
}

static bool holds_threads(const struct input *input)
{
    return input->kind == FILE_RUN || input->kind == FILE_RECORDING;
}

/* One bad file among a directory's should not cost the rest, but one that the user named is an error. */
static bool survey(struct merge *merge, char error[MESSAGE_BYTES])
{
    for (size_t i = 0; i < merge->inputs.count; i++) {
        struct input *input = &merge->inputs.files[i];
        if (input->ignored || (input->name_offset && !holds_threads(input)))
            continue;
        struct chunk_reader *reader = input_open(input, error);
        if (!reader && !input->name_offset)
            return false;
        if (!reader) {
            note_unread(merge, error);
            input->ignored = true;
        } else if (holds_threads(input)) {
            survey_input(merge, i, reader);
        }
        chunk_reader_close(reader);
    }
    return !merge->too_large ||
           explain(error, "a recording holds at most %d threads and %d runs; merge fewer at a time",
                   MAX_THREADS, MAX_RUNS);
}

static int compare_places(const struct merged_thread *a, const struct merged_thread *b)
{
    return a->input != b->input ? ORDER(a->input, b->input) : ORDER(a->offset, b->offset);
}

static bool copy_threads(struct merge *merge, char error[MESSAGE_BYTES])
{
    HASH_SORT(merge->threads, compare_places);
    for (const struct merged_thread *thread = merge->threads; thread;) {
        size_t index = thread->input;
        struct chunk_reader *reader = input_open(&merge->inputs.files[index], error);
        if (!reader)
            return false;
        struct chunk chunk;
        for (; thread && thread->input == index && chunk_reader_at(reader, thread->offset, &chunk);
             thread = thread->hh.next)
            chunk_writer_add(merge->writer, CHUNK_THREAD, chunk.bytes, chunk.size);
        chunk_reader_close(reader);
        if (thread && thread->input == index)
            return explain(error, "%s was replaced during the merge; try again",
                           merge->inputs.files[index].path);
    }
    return true;
}

static bool flush_packets(struct merge *merge)
{
    size_t size = merge->packets.size;
    merge->packets.size = 0;
    return !size || chunk_writer_add(merge->writer, CHUNK_TIMELINE, merge->packets.bytes, size);
}

/* Packets of a thread that no input describes cannot be read, and are left out. */
static bool copy_packets(struct merge *merge, const struct chunk *chunk, bool wrapped)
{
    struct wire_reader in = wire_reader(chunk->bytes, chunk->size);
    for (struct packet packet; get_packet(&in, &packet);) {
        struct merged_thread *thread = find_thread(merge, packet.header.thread);
        struct merged_run *run = thread && wrapped ? find_run(merge, thread->run) : NULL;
        if (run)
            run->trimmed = true;
        if (thread && !thread->coverage.found)
            thread->first_record = packet.header.first_record;
        if (!thread || !coverage_add(&thread->coverage, &packet.header))
            continue;
        buffer_add(&merge->packets, &packet.header, sizeof packet.header);
        buffer_add(&merge->packets, packet.records, packet.header.size);
        if (merge->packets.size >= TIMELINE_CHUNK_BYTES && !flush_packets(merge))
            return false;
    }
    return true;
}

static bool copy_kernel_chunk(struct merge *merge, const struct chunk *chunk)
{
    /* Two different CRCs, so that distinct chunks of one size never pass for the same. */
    uint64_t digest[] = {chunk->size, crc32c(chunk->bytes, chunk->size), crc32(0, chunk->bytes, chunk->size)};
    return !set_add(&merge->kernel_chunks, digest, sizeof digest) ||
           chunk_writer_add(merge->writer, CHUNK_KERNEL, chunk->bytes, chunk->size);
}

static bool holds_streams(const struct merge *merge, const struct input *input)
{
    return !input->ignored && input->kind != FILE_RUN && !merge->request->skip_timeline;
}

static void copy_streams(struct merge *merge, const struct input *input)
{
    char error[MESSAGE_BYTES];
    struct chunk_reader *reader = input_open(input, error);
    if (!reader) {
        note_unread(merge, error);
        return;
    }
    const struct read_status *status = chunk_reader_status(reader);
    unsigned types = CHUNKS_OF(CHUNK_TIMELINE) | CHUNKS_OF(CHUNK_KERNEL);
    for (struct chunk chunk; chunk_reader_next(reader, types, &chunk); report_progress(merge, reader))
        if (chunk.type == CHUNK_KERNEL ? !copy_kernel_chunk(merge, &chunk)
                                       : !copy_packets(merge, &chunk, status->wrapped))
            break;
    /* What is missing from a timeline is counted exactly, as lost records. */
    if (input->kind == FILE_KERNEL && status->damaged_bytes)
        note_damage(merge, input, "is damaged");
    merge->found_anything |= input->kind == FILE_KERNEL;
    merge->done += status->size;
    chunk_reader_close(reader);
}

static void write_ending(struct merge *merge)
{
    for (size_t i = 0; name_table_has_unnamed(merge->names) && symbols_hint(merge->symbols, i); i++)
        add_sentence(merge, END_NAME_HINT, symbols_hint(merge->symbols, i));

    struct byte_buffer rows = {0};
    for (struct merged_thread *thread = merge->threads; thread; thread = thread->hh.next) {
        const struct merged_run *run = find_run(merge, thread->run);
        if (run && run->trimmed)
            thread->coverage.trimmed = thread->coverage.found ? thread->first_record : thread->records;
        if (merge->request->skip_timeline)
            thread->coverage.found = thread->records; /* nothing was lost that was asked for */
        if (thread->coverage.found || thread->coverage.trimmed)
            put_coverage(&rows, thread->id, &thread->coverage);
    }
    buffer_add_bytes(&merge->ending, END_COVERAGE, rows.bytes, rows.size);
    chunk_writer_add(merge->writer, CHUNK_END, merge->ending.bytes, merge->ending.size);
    free(rows.bytes);
}

static bool write_recording(struct merge *merge, char error[MESSAGE_BYTES])
{
    const struct merge_request *request = merge->request;
    for (size_t i = 0; i < request->notice_count; i++)
        add_sentence(merge, END_NOTICE, request->notices[i]);
    for (size_t i = 0; i < merge->inputs.count; i++) {
        const struct input *input = &merge->inputs.files[i];
        merge->total += input->size * (holds_threads(input) + holds_streams(merge, input));
    }

    if (!survey(merge, error))
        return false;
    name_table_write(merge->names, merge->writer);
    if (!copy_threads(merge, error))
        return false;
    /* A spare copy: damage elsewhere costs a thread or some timeline, but here it would cost every name. */
    name_table_write(merge->names, merge->writer);
    for (size_t i = 0; i < merge->inputs.count; i++)
        if (holds_streams(merge, &merge->inputs.files[i]))
            copy_streams(merge, &merge->inputs.files[i]);
    flush_packets(merge);
    write_ending(merge);
    return true;
}

/* The first thing that went wrong says more than that nothing was found. */
static bool explain_emptiness(const struct merge *merge, char error[MESSAGE_BYTES])
{
    struct slice damage;
    if (merge->result->unread_files) {
        struct wire_reader in = wire_reader(merge->ending.bytes, merge->ending.size);
        if (next_field_of(&in, END_DAMAGE, &damage))
            return explain(error, "nothing to merge: %.*s", (int)damage.size, (const char *)damage.bytes);
    }
    return explain(error, "%s holds no run; record one with: LD_PRELOAD=libpmcbshim.so PROGRAM",
                   merge->request->input_count == 1 ? merge->request->inputs[0] : "the input");
}

static bool merge_into_file(struct merge *merge, char error[MESSAGE_BYTES])
{
    const struct merge_request *request = merge->request;
    for (size_t i = 0; i < request->input_count; i++)
        if (!inputs_add(&merge->inputs, request->inputs[i], error))
            return false;
    if (!(merge->writer = chunk_writer_replace(request->output, FILE_RECORDING, error)))
        return false;
    if (request->has_owner)
        chunk_writer_set_owner(merge->writer, request->owner, request->group);
    if (!write_recording(merge, error) || !(merge->found_anything || explain_emptiness(merge, error))) {
        chunk_writer_abandon(merge->writer);
        return false;
    }
    merge->result->runs = HASH_COUNT(merge->runs);
    merge->result->hosts = HASH_COUNT(merge->hosts);
    merge->result->processes = HASH_COUNT(merge->processes);
    merge->result->threads = HASH_COUNT(merge->threads);
    merge->result->bytes = chunk_writer_size(merge->writer);
    merge->result->kept_old = access(request->output, F_OK) == 0;
    return chunk_writer_finish(merge->writer, error);
}

bool merge_recordings(const struct merge_request *request, struct merge_result *result,
                      char error[MESSAGE_BYTES])
{
    *result = (struct merge_result){0};
    struct merge merge = {
        .request = request, .result = result, .names = name_table_new(), .symbols = symbols_new()};
    bool merged = merge_into_file(&merge, error);

    FREE_HASH(merge.runs);
    FREE_HASH(merge.threads);
    FREE_HASH(merge.hosts);
    FREE_HASH(merge.processes);
    FREE_HASH(merge.kernel_chunks);
    FREE_HASH(merge.sentences);
    free(merge.packets.bytes);
    free(merge.ending.bytes);
    stored_thread_free(&merge.parsed);
    symbols_free(merge.symbols);
    name_table_free(merge.names);
    inputs_free(&merge.inputs);
    return merged;
}
