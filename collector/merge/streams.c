/* Copies timeline packets and kernel events, without repeats. */
#include "common/chunk.h"
#include "merge/state.h"
#include <zlib.h>

enum { TIMELINE_CHUNK_BYTES = 256 << 10 };

static bool flush_packets(struct merge *merge)
{
    size_t size = merge->packets.size;
    merge->packets.size = 0;
    return !size || chunk_writer_add(merge->writer, CHUNK_TIMELINE, merge->packets.bytes, size);
}

/* Packets of a thread that no input describes cannot be read, and are left out. */
static bool copy_packets(struct merge *merge, const struct chunk *chunk, bool wrapped)
{
    if (!chunk->size)
        return true;
    struct wire_reader in = wire_reader(chunk->bytes, chunk->size);
    for (struct packet packet; get_packet(&in, &packet);) {
        struct merged_thread *thread = merge_find_thread(merge, packet.header.thread);
        struct merged_run *run = thread && wrapped ? merge_find_run(merge, thread->run) : NULL;
        if (run)
            run->trimmed = true;
        if (!thread && HASH_COUNT(merge->missing_threads) < MAX_THREADS)
            set_add(&merge->missing_threads, &packet.header.thread, sizeof packet.header.thread);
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

bool copy_chunk_once(struct merge *merge, const struct chunk *chunk)
{
    /* Two different CRCs, so that distinct chunks of one size never pass for the same. */
    uint64_t digest[] = {chunk->size, crc32c(chunk->bytes, chunk->size), crc32(0, chunk->bytes, chunk->size)};
    return !set_add(&merge->kernel_chunks, digest, sizeof digest) ||
           chunk_writer_add(merge->writer, chunk->type, chunk->bytes, chunk->size);
}

static void copy_input(struct merge *merge, const struct input *input)
{
    const char *cause;
    struct chunk_reader *reader = input_try(input, &cause);
    if (!reader) {
        merge_note_unread(merge, cause);
        return;
    }
    const struct read_status *status = chunk_reader_status(reader);
    unsigned types = CHUNKS_OF(CHUNK_TIMELINE) | CHUNKS_OF(CHUNK_KERNEL);
    for (struct chunk chunk; !merge_is_cancelled(merge) && chunk_reader_next(reader, types, &chunk);
         merge_report_progress(merge, reader))
        if (chunk.type == CHUNK_KERNEL ? !copy_chunk_once(merge, &chunk)
                                       : !copy_packets(merge, &chunk, status->wrapped))
            break;
    /* What is missing from a timeline is counted exactly, as lost records. */
    if (input->kind == FILE_KERNEL && status->damaged_bytes)
        merge_note_damage(merge, input, "is damaged");
    merge->found_anything |= input->kind == FILE_KERNEL;
    merge->done += status->size;
    chunk_reader_close(reader);
}

static void note_missing_threads(struct merge *merge)
{
    unsigned count = HASH_COUNT(merge->missing_threads);
    if (!count || merge->request->only_run || merge->result->unread_files)
        return;
    char *sentence =
        xasprintf("%u thread%s left out: only a timeline was found; the rest of a killed or running "
                  "thread is in its host's shared memory, so run pmcb-collect there",
                  count, count == 1 ? " is" : "s are");
    merge_add_sentence(merge, END_NOTICE, sentence);
    free(sentence);
}

void copy_streams(struct merge *merge)
{
    for (size_t i = 0; i < merge->inputs.count && !merge_is_cancelled(merge); i++)
        if (holds_streams(merge, &merge->inputs.files[i]))
            copy_input(merge, &merge->inputs.files[i]);
    if (!merge->request->skip_timeline)
        copy_packets(
            merge, &(struct chunk){.bytes = merge->joined_packets.bytes, .size = merge->joined_packets.size},
            false);
    flush_packets(merge);
    note_missing_threads(merge);
}
