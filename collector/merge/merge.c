/*
 * The inputs are read three times, and only an index of their threads stays in memory:
 *
 *   1. survey   copies each run once, picks each thread's latest state and names its addresses
 *               and then joins samples to those threads (join/), which stay in memory
 *   2. threads  copies the chosen threads, after the names
 *   3. streams  copies kernel events and timeline packets, without repeats
 *
 * So the profile comes first in the file, and a file that is cut short loses timeline only.
 */
#include "base/units.h"
#include "common/system.h"
#include "merge/naming.h"
#include "merge/state.h"
#include <unistd.h>

#define TELLING_CPU (30 * MILLISECOND)
#define TELLING_SHARE 0.1

static int compare_places(const struct merged_thread *a, const struct merged_thread *b)
{
    if (!a->joined.size != !b->joined.size)
        return a->joined.size ? -1 : 1;
    return a->input != b->input ? ORDER(a->input, b->input) : ORDER(a->offset, b->offset);
}

static bool copy_threads(struct merge *merge)
{
    HASH_SORT(merge->threads, compare_places);
    const struct merged_thread *thread = merge->threads;
    for (; thread && thread->joined.size; thread = thread->hh.next)
        chunk_writer_add(merge->writer, CHUNK_THREAD, thread->joined.bytes, thread->joined.size);
    while (thread) {
        size_t index = thread->input;
        struct chunk_reader *reader = input_open(&merge->inputs.files[index]);
        if (!reader)
            return false;
        struct chunk chunk;
        for (; thread && thread->input == index && chunk_reader_at(reader, thread->offset, &chunk);
             thread = thread->hh.next)
            chunk_writer_add(merge->writer, CHUNK_THREAD, chunk.bytes, chunk.size);
        chunk_reader_close(reader);
        if (thread && thread->input == index)
            return fail("%s was replaced during the merge; try again", merge->inputs.files[index].path);
    }
    return true;
}

static void write_ending(struct merge *merge)
{
    for (size_t i = 0; name_table_has_unnamed(merge->names) && symbols_hint(merge->symbols, i); i++)
        merge_add_sentence(merge, END_NAME_HINT, symbols_hint(merge->symbols, i));

    struct byte_buffer rows = {0};
    for (struct merged_thread *thread = merge->threads; thread; thread = thread->hh.next) {
        const struct merged_run *run = merge_find_run(merge, thread->run);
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

/* Time while recording was off is not in the profile either, and how much of that was on a CPU is unknown. */
static void check_completeness(struct merge *merge)
{
    const struct merge_request *request = merge->request;
    const struct merged_run *run = merge_find_run(merge, request->launched_run);
    uint64_t found = run ? run->own_cpu : 0, perhaps_off = 0;
    for (const struct merged_thread *thread = merge->threads; run && thread; thread = thread->hh.next) {
        found += thread->run == run->id ? thread->cpu : 0;
        perhaps_off += thread->run == run->id ? excess(thread->end - thread->start, thread->wall) : 0;
    }
    uint64_t missing = excess(request->launched_cpu, found + perhaps_off);
    if (!run || missing < TELLING_CPU || (double)missing < TELLING_SHARE * (double)request->launched_cpu)
        return;
    char *sentence = xasprintf(
        "%s of the %s of CPU time that the command and its children used is not in the profile; %s",
        format_ns((double)missing).text, format_ns((double)request->launched_cpu).text,
        run->log
            ? "that is the kernel's work of starting, switching and ending threads, which perf stat shows, "
              "or setuid programs, of which you can profile a plain copy"
            : "the shim misses the start of each process, static programs, and children with a cleared "
              "environment or another user; sampling would cover those, and 'pmcb doctor' says how to allow "
              "it");
    merge_add_sentence(merge, END_NOTICE, sentence);
    free(sentence);
}

static bool write_recording(struct merge *merge)
{
    const struct merge_request *request = merge->request;
    for (size_t i = 0; i < request->notice_count; i++)
        merge_add_sentence(merge, END_NOTICE, request->notices[i]);
    for (size_t i = 0; i < merge->inputs.count; i++) {
        const struct input *input = &merge->inputs.files[i];
        merge->total += input->size * (holds_threads(input) + holds_streams(merge, input));
    }

    if (!survey_inputs(merge))
        return false;
    join_samples(merge);
    check_completeness(merge);
    if (!request->skip_timeline) /* a quick look shows no lines */
        name_sources(merge->names);
    name_table_write(merge->names, merge->writer);
    if (!copy_threads(merge))
        return false;
    /* A spare copy: damage elsewhere costs a thread or some timeline, but here it would cost every name. */
    name_table_write(merge->names, merge->writer);
    copy_streams(merge);
    write_ending(merge);
    return !merge_is_cancelled(merge) || fail("interrupted; %s was not written", request->output);
}

/* The first thing that went wrong says more than that nothing was found. */
static bool explain_emptiness(const struct merge *merge)
{
    struct slice damage;
    if (merge->result->unread_files) {
        struct wire_reader in = wire_reader(merge->ending.bytes, merge->ending.size);
        if (next_field_of(&in, END_DAMAGE, &damage))
            return fail("nothing to merge: %.*s", (int)damage.size, (const char *)damage.bytes);
    }
    return fail("%s holds no run; record one with: LD_PRELOAD=libpmcbshim.so PROGRAM",
                merge->request->input_count == 1 ? merge->request->inputs[0] : "the input");
}

static bool merge_into_file(struct merge *merge)
{
    const struct merge_request *request = merge->request;
    for (size_t i = 0; i < request->input_count; i++)
        if (!inputs_add(&merge->inputs, request->inputs[i]))
            return false;
    if (request->nameless_run)
        *APPEND(merge->inputs.files, merge->inputs.count) =
            (struct input){.path = xstrdup(request->nameless_run), .kind = FILE_RUN};
    if (!(merge->writer = chunk_writer_replace(request->output, FILE_RECORDING)))
        return false;
    if (request->has_owner)
        chunk_writer_set_owner(merge->writer, request->owner, request->group);
    if (!write_recording(merge) || !(merge->found_anything || explain_emptiness(merge))) {
        chunk_writer_abandon(merge->writer);
        return false;
    }
    merge->result->runs = HASH_COUNT(merge->runs);
    merge->result->hosts = HASH_COUNT(merge->hosts);
    merge->result->processes = HASH_COUNT(merge->processes);
    merge->result->threads = HASH_COUNT(merge->threads);
    merge->result->bytes = chunk_writer_size(merge->writer);
    merge->result->kept_old = access(request->output, F_OK) == 0;
    return chunk_writer_finish(merge->writer);
}

static void free_runs_and_threads(struct merge *merge)
{
    for (struct merged_run *run = merge->runs; run; run = run->hh.next) {
        if (run->log)
            sample_log_free(run->log);
        free(run->log);
        free(run->host);
    }
    for (struct merged_thread *thread = merge->threads; thread; thread = thread->hh.next)
        free(thread->joined.bytes);
    FREE_HASH(merge->runs);
    FREE_HASH(merge->threads);
}

bool merge_recordings(const struct merge_request *request, struct merge_result *result)
{
    *result = (struct merge_result){0};
    struct merge merge = {.request = request,
                          .result = result,
                          .names = name_table_new(),
                          .symbols = request->symbols ?: symbols_new()};
    bool merged = merge_into_file(&merge);

    free_runs_and_threads(&merge);
    FREE_HASH(merge.hosts);
    FREE_HASH(merge.processes);
    FREE_HASH(merge.kernel_chunks);
    FREE_HASH(merge.missing_threads);
    FREE_HASH(merge.sentences);
    free(merge.packets.bytes);
    free(merge.joined_packets.bytes);
    free(merge.ending.bytes);
    stored_thread_free(&merge.parsed);
    if (!request->symbols)
        symbols_free(merge.symbols);
    name_table_free(merge.names);
    inputs_free(&merge.inputs);
    return merged;
}
