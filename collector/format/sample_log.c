#include "format/sample_log.h"

#include "base/memory.h"
#include <string.h>

enum { MAX_LOGGED_MODULES = 1 << 20, MAX_LOGGED_FRAMES = 1 << 28 };

bool is_shim_module(const char *path)
{
    return strncmp(basename(path), "libpmcbshim", strlen("libpmcbshim")) == 0;
}

static void add_row(struct byte_buffer *out, const uint64_t *row, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buffer_add_varint(out, row[i]);
}

static void put_row_and_text(struct byte_buffer *chunk, unsigned id, struct byte_buffer *row,
                             const char *text)
{
    buffer_add(row, text, strnlen(text, MAX_TEXT_BYTES));
    buffer_add_bytes(chunk, id, row->bytes, row->size);
    free(row->bytes);
}

static char *rest_as_text(const struct wire_reader *in)
{
    return slice_text((struct slice){in->next, (size_t)(in->end - in->next)});
}

void put_logged_thread(struct byte_buffer *chunk, const struct logged_thread *thread)
{
    const uint64_t numbers[] = {thread->number, thread->process, thread->pid, thread->tid,
                                thread->flags,  thread->start,   thread->end};
    struct byte_buffer row = {0};
    add_row(&row, numbers, COUNT_OF(numbers));
    add_row(&row, thread->times, COUNT_OF(thread->times));
    buffer_add(&row, thread->name, sizeof thread->name);
    put_row_and_text(chunk, LOG_THREAD, &row, thread->command ?: "");
}

static bool take_thread(struct sample_log *log, struct wire_reader in)
{
    struct logged_thread thread = {0};
    uint64_t *numbers[] = {&thread.number, &thread.process, &thread.pid, &thread.tid,
                           &thread.flags,  &thread.start,   &thread.end};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        *numbers[i] = get_varint(&in);
    for (size_t i = 0; i < COUNT_OF(thread.times); i++)
        thread.times[i] = get_varint(&in);
    const uint8_t *name = get_bytes(&in, sizeof thread.name);
    if (in.failed || thread.number > log->thread_count || thread.number >= MAX_THREADS ||
        thread.process > thread.number || thread.end < thread.start)
        return false;
    memcpy(thread.name, name, sizeof thread.name - 1);
    thread.command = rest_as_text(&in);
    if (thread.number == log->thread_count)
        (void)APPEND(log->threads, log->thread_count);
    free(log->threads[thread.number].command);
    log->threads[thread.number] = thread;
    return true;
}

void put_logged_sample(struct byte_buffer *rows, const struct logged_sample *sample, uint64_t previous_time)
{
    const uint64_t row[] = {(uint64_t)sample->kind << 1 | sample->is_paused,
                            zigzag((int64_t)(sample->time - previous_time)),
                            sample->thread,
                            sample->frame,
                            sample->kernel_frame,
                            sample->amount,
                            sample->length};
    add_row(rows, row, COUNT_OF(row));
}

static bool take_samples(struct sample_log *log, struct wire_reader in)
{
    for (uint64_t time = 0; in.next < in.end;) {
        uint64_t kind = get_varint(&in);
        time += (uint64_t)unzigzag(get_varint(&in));
        uint64_t thread = get_varint(&in), frame = get_varint(&in), kernel_frame = get_varint(&in);
        uint64_t amount = get_varint(&in), length = get_varint(&in);
        if (in.failed || kind >> 1 >= SAMPLE_FIRST_EVENT + log->event_count || thread >= log->thread_count ||
            frame >= log->frame_count || kernel_frame >= log->frame_count)
            return false;
        *APPEND(log->samples, log->sample_count) = (struct logged_sample){
            time,      amount,  length, (uint32_t)thread, (uint32_t)frame, (uint32_t)kernel_frame,
            kind >> 1, kind & 1};
    }
    return true;
}

void put_logged_name(struct byte_buffer *chunk, const struct logged_name *name)
{
    const uint64_t numbers[] = {name->module, name->address, name->start};
    struct byte_buffer row = {0};
    add_row(&row, numbers, COUNT_OF(numbers));
    put_row_and_text(chunk, LOG_NAME, &row, name->name);
}

static bool take_name(struct sample_log *log, struct wire_reader in)
{
    uint64_t module = get_varint(&in), address = get_varint(&in), start = get_varint(&in);
    if (in.failed || module >= log->module_count)
        return false;
    *APPEND(log->names, log->name_count) = (struct logged_name){module, address, start, rest_as_text(&in)};
    return true;
}

static bool take_frames(struct sample_log *log, struct wire_reader in)
{
    while (in.next < in.end) {
        uint64_t back = get_varint(&in), module = get_varint(&in), address = get_varint(&in);
        if (in.failed || back - 1 >= log->frame_count || module >= log->module_count ||
            log->frame_count == MAX_LOGGED_FRAMES)
            return false;
        uint32_t parent = (uint32_t)(log->frame_count - back);
        *APPEND(log->frames, log->frame_count) =
            (struct tree_frame){.parent = parent, .module = module, .address = address};
    }
    return true;
}

static bool take_call(struct sample_log *log, struct wire_reader in)
{
    struct logged_call call;
    if (!get_logged_call(in, &call) || call.thread >= log->thread_count || call.frame >= log->frame_count)
        return false;
    *APPEND(log->calls, log->call_count) = call;
    return true;
}

static bool take_field(struct sample_log *log, const struct field *field)
{
    struct wire_reader in = wire_reader(field->bytes, field->size);
    switch (field->id) {
    case LOG_FLAGS:
        log->flags = field->number;
        return true;
    case LOG_EVENT:
        if (log->event_count == MAX_EVENTS)
            return false;
        log->events[log->event_count++] = rest_as_text(&in);
        return true;
    case LOG_MODULE:
        *APPEND(log->modules, log->module_count) =
            (struct slice){memcpy(xmalloc(field->size + 1), field->bytes, field->size), field->size};
        return log->module_count < MAX_LOGGED_MODULES;
    case LOG_FRAMES:
        return take_frames(log, in);
    case LOG_NAME:
        return take_name(log, in);
    case LOG_THREAD:
        return take_thread(log, in);
    case LOG_SAMPLES:
        return take_samples(log, in);
    case LOG_PATCHED:
        if (field->number < log->module_count)
            *APPEND(log->patched, log->patched_count) = (uint32_t)field->number;
        return true;
    case LOG_SHARES:
        for (unsigned i = 0; i < log->event_count; i++)
            log->shares[i] = get_varint(&in);
        return true;
    case LOG_CALL:
        return take_call(log, in);
    case LOG_NOTICE:
        *APPEND(log->notices, log->notice_count) = rest_as_text(&in);
        return true;
    default:
        return true;
    }
}

static uint64_t number_in(const struct chunk *chunk, enum log_field id)
{
    struct wire_reader in = wire_reader(chunk->bytes, chunk->size);
    for (struct field field; get_field(&in, &field);)
        if (field.id == id)
            return field.number;
    return 0;
}

uint64_t sample_log_run(const struct chunk *chunk)
{
    return number_in(chunk, LOG_RUN);
}

bool sample_log_add(struct sample_log *log, const struct chunk *chunk)
{
    uint64_t sequence = number_in(chunk, LOG_SEQUENCE);
    if (sequence != log->chunk_count)
        return sequence < log->chunk_count;
    log->run = sample_log_run(chunk);
    while (log->module_count < FIRST_LOGGED_MODULE)
        (void)APPEND(log->modules, log->module_count);
    if (!log->frame_count)
        (void)APPEND(log->frames, log->frame_count);
    struct wire_reader in = wire_reader(chunk->bytes, chunk->size);
    for (struct field field; get_field(&in, &field);)
        if (!take_field(log, &field))
            return false;
    log->chunk_count += !in.failed;
    return !in.failed;
}

void sample_log_free(struct sample_log *log)
{
    for (unsigned i = 0; i < log->event_count; i++)
        free(log->events[i]);
    for (size_t i = 0; i < log->module_count; i++)
        free((void *)log->modules[i].bytes);
    for (size_t i = 0; i < log->name_count; i++)
        free(log->names[i].name);
    for (size_t i = 0; i < log->thread_count; i++)
        free(log->threads[i].command);
    for (size_t i = 0; i < log->notice_count; i++)
        free(log->notices[i]);
    free(log->modules);
    free(log->frames);
    free(log->names);
    free(log->threads);
    free(log->samples);
    free(log->calls);
    free(log->notices);
    free(log->patched);
}
