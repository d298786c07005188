/*
 * The text of a trace or, after a zero byte, the payload of a KERNEL chunk, through the analysis of
 * kernel events and both timeline exports.
 */
#include "analysis/kernel/calls.h"
#include "analysis/kernel/markers.h"
#include "analysis/kernel/waits.h"
#include "base/memory.h"
#include "common/chunk.h"
#include "format/fields.h"
#include "format/reader.h"
#include "ftrace/ftrace.h"
#include "scratch_file.h"
#include "views/trace/trace.h"
#include <assert.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

static void add_chunk(struct byte_buffer *file, enum chunk_type type, const uint8_t *bytes, size_t size)
{
    struct chunk_header header = {.type = type, .stored_size = size, .size = size};
    chunk_header_seal(&header, bytes);
    buffer_add(file, &header, sizeof header);
    buffer_add(file, bytes, size);
}

static void add_imported(struct byte_buffer *file, const uint8_t *text, size_t size)
{
    char *path = xasprintf("fuzz-%d" KERNEL_SUFFIX, getpid());
    failures_hold();
    bool is_imported = ftrace_import(scratch_file(text, size), NULL, path);
    failures_release();
    if (is_imported) {
        struct chunk_reader *reader = chunk_reader_open(path, FILE_KERNEL);
        for (struct chunk chunk; chunk_reader_next(reader, CHUNKS_OF(CHUNK_KERNEL), &chunk);)
            add_chunk(file, CHUNK_KERNEL, chunk.bytes, chunk.size);
        chunk_reader_close(reader);
        unlink(path);
    }
    free(path);
}

static void analyse(struct profile *profile)
{
    struct kernel_trace *kernel = kernel_trace_load(profile);
    struct markers *markers = markers_load(profile, kernel);
    assert(markers->count == kernel->markers);
    for (uint32_t i = 0; i < markers->count; i++) {
        const struct marker *marker = &markers->markers[i];
        assert(marker->partner == NO_INDEX || markers->markers[marker->partner].partner == i);
        assert(isfinite(marker->level) && (!*marker->track || marker->form >= MARKER_ASYNC_BEGIN));
        assert(i == 0 || marker[-1].time <= marker->time);
    }
    markers_free(markers);

    struct waits *waits = waits_load(profile, kernel);
    for (size_t i = 0; i < waits->count; i++)
        assert(waits->sums[i].count > 0 && waits->sums[i].task < kernel->task_count);
    waits_free(waits);
    kernel_calls_free(kernel_calls_load(profile, kernel));
    kernel_trace_free(kernel);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct byte_buffer file = {0};
    struct file_header start = file_header_for(FILE_RECORDING);
    buffer_add(&file, &start, sizeof start);
    if (size && data[0] == 0)
        add_chunk(&file, CHUNK_KERNEL, data + 1, size - 1);
    else
        add_imported(&file, data, size);
    add_chunk(&file, CHUNK_END, (const uint8_t *)"", 0);

    failures_hold();
    struct profile *profile = profile_read(scratch_file(file.bytes, file.size), NULL);
    failures_release();
    free(file.bytes);
    if (!profile)
        return 0;
    analyse(profile);
    FILE *nowhere = fopen("/dev/null", "w");
    assert(nowhere);
    (size % 2 ? perfetto_write : chrome_write)(&(struct export_request){.profile = profile}, nowhere);
    fclose(nowhere);
    profile_free(profile);
    return 0;
}
