#include "sampling/journal.h"

#include "base/memory.h"

/* From here on, a new path is cut to its innermost frame. */
enum { MAX_FRAMES = 4 << 20 };

struct journal journal_new(struct live_run *run)
{
    return (struct journal){run, frame_tree_new(), .frames_written = 1, .module_count = FIRST_LOGGED_MODULE};
}

void journal_free(struct journal *journal)
{
    frame_tree_free(&journal->tree);
    free(journal->fields.bytes);
    free(journal->rows.bytes);
    free(journal->calls.bytes);
}

uint32_t journal_add_module(struct journal *journal, const struct module_identity *identity)
{
    struct byte_buffer list = {0};
    buffer_add_text(&list, MODULE_PATH, identity->path);
    buffer_add_number(&list, MODULE_SIZE, identity->size);
    buffer_add_number(&list, MODULE_MTIME, identity->mtime);
    if (identity->build_id_size)
        buffer_add_bytes(&list, MODULE_BUILD_ID, identity->build_id, identity->build_id_size);
    buffer_add_bytes(&journal->fields, LOG_MODULE, list.bytes, list.size);
    free(list.bytes);
    return journal->module_count++;
}

uint32_t journal_frame(struct journal *journal, uint32_t parent, uint32_t module, uint64_t address)
{
    const struct tree_frame *outer = &journal->tree.frames[parent];
    if (parent && outer->module == module && outer->address == address)
        return parent; /* a function that calls itself is one frame in every view */
    return frame_tree_intern(&journal->tree,
                             (struct tree_frame){.parent = parent, .module = module, .address = address});
}

uint32_t journal_stand_in(struct journal *journal, enum stand_in which)
{
    return journal_frame(journal, 0, MODULE_OF_STAND_INS, which);
}

uint32_t journal_path(struct journal *journal, uint32_t outer, const struct walked_frame *frames,
                      size_t count)
{
    while (count--) {
        struct tree_frame frame = {
            .parent = outer, .module = frames[count].module, .address = frames[count].address};
        if (count && journal->tree.count >= MAX_FRAMES && !frame_tree_find(&journal->tree, frame))
            return journal_frame(journal, journal_stand_in(journal, STANDS_FOR_MERGED), frames->module,
                                 frames->address);
        outer = journal_frame(journal, outer, frame.module, frame.address);
    }
    return outer;
}

void journal_add_sample(struct journal *journal, const struct logged_sample *sample)
{
    put_logged_sample(&journal->rows, sample, journal->last_time);
    journal->last_time = sample->time;
    journal->sample_count++;
}

static void add_new_frames(const struct journal *journal, struct byte_buffer *chunk)
{
    struct byte_buffer rows = {0};
    for (size_t i = journal->frames_written; i < journal->tree.count; i++) {
        const struct tree_frame *frame = &journal->tree.frames[i];
        buffer_add_varint(&rows, i - frame->parent);
        buffer_add_varint(&rows, frame->module);
        buffer_add_varint(&rows, frame->address);
    }
    buffer_add_bytes(chunk, LOG_FRAMES, rows.bytes, rows.size);
    free(rows.bytes);
}

bool journal_flush(struct journal *journal)
{
    if (!journal->fields.size && !journal->rows.size && !journal->calls.size)
        return true;
    struct byte_buffer chunk = {0};
    buffer_add(&chunk, &(struct chunk_header){0}, sizeof(struct chunk_header));
    buffer_add_number(&chunk, LOG_RUN, live_run_id(journal->run));
    buffer_add_number(&chunk, LOG_SEQUENCE, journal->chunk_count);
    buffer_add(&chunk, journal->fields.bytes, journal->fields.size);
    add_new_frames(journal, &chunk);
    buffer_add(&chunk, journal->calls.bytes, journal->calls.size);
    buffer_add_bytes(&chunk, LOG_SAMPLES, journal->rows.bytes, journal->rows.size);
    bool is_written = live_run_append(journal->run, CHUNK_SAMPLE_LOG, chunk.bytes,
                                      chunk.size - sizeof(struct chunk_header));
    free(chunk.bytes);
    if (is_written) {
        journal->fields.size = journal->calls.size = journal->rows.size = journal->last_time = 0;
        journal->frames_written = journal->tree.count;
        journal->chunk_count++;
    }
    return is_written;
}
