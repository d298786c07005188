#include "format/contents.h"
#include "base/memory.h"
#include "format/samples.h"
#include <string.h>

bool stored_run_parse(struct stored_run *run, const struct chunk *chunk)
{
    *run = (struct stored_run){0};
    uint64_t *numbers[] = {
        [RUN_ID] = &run->id,
        [RUN_MONOTONIC] = &run->monotonic,
        [RUN_REALTIME] = &run->realtime,
        [RUN_BOOTTIME] = &run->boottime,
        [RUN_CLOCK_ERROR] = &run->clock_error,
    };
    struct slice *texts[] = {
        [RUN_HOST] = &run->host,
        [RUN_BOOT_ID] = &run->boot_id,
        [RUN_MACHINE] = &run->machine,
        [RUN_KERNEL] = &run->kernel,
    };
    struct wire_reader in = wire_reader(chunk->bytes, chunk->size);
    for (struct field field; get_field(&in, &field);) {
        if (field.id < COUNT_OF(numbers) && numbers[field.id])
            *numbers[field.id] = field.number;
        else if (field.id < COUNT_OF(texts) && texts[field.id])
            *texts[field.id] = field_slice(&field);
        run->synchronised |= field.id == RUN_CLOCK_ERROR;
    }
    return !in.failed;
}

static bool parse_event(struct stored_event *event, const struct field *list)
{
    uint64_t *numbers[] = {
        [EVENT_METHOD] = &event->method,   [EVENT_TOTAL] = &event->total,     [EVENT_SHIM] = &event->shim,
        [EVENT_ENABLED] = &event->enabled, [EVENT_RUNNING] = &event->running,
    };
    struct wire_reader in = wire_reader(list->bytes, list->size);
    for (struct field field; get_field(&in, &field);) {
        if (field.id == EVENT_NAME)
            event->name = field_slice(&field);
        else if (field.id < COUNT_OF(numbers) && numbers[field.id])
            *numbers[field.id] = field.number;
    }
    return !in.failed;
}

static bool take_thread_field(struct stored_thread *thread, const struct field *field)
{
    switch (field->id) {
    case THREAD_NAME:
        thread->name = field_slice(field);
        return true;
    case THREAD_COMMAND:
        thread->command = field_slice(field);
        return true;
    case THREAD_HOST:
        thread->host = field_slice(field);
        return true;
    case THREAD_NODES:
        thread->nodes = field_slice(field);
        return true;
    case THREAD_SAMPLES:
        thread->samples = field_slice(field);
        return true;
    case THREAD_KERNEL_FRAME:
        *APPEND(thread->kernel_frames, thread->kernel_frame_count) = field_slice(field);
        return thread->kernel_frame_count <= MAX_NODES;
    case THREAD_EVENT:
        return thread->event_count < MAX_EVENTS && parse_event(&thread->events[thread->event_count++], field);
    case THREAD_MODULE:
        *APPEND(thread->modules, thread->module_count) = field_slice(field);
        return thread->module_count <= MAX_NODES;
    case THREAD_TEXT:
        *APPEND(thread->texts, thread->text_count) = field_slice(field);
        return thread->text_count <= MAX_NODES;
    default:
        if (field->id < COUNT_OF(thread->number))
            thread->number[field->id] = field->number;
        return true;
    }
}

bool stored_thread_parse(struct stored_thread *thread, const struct chunk *chunk)
{
    stored_thread_free(thread);
    thread->nodes.bytes = thread->samples.bytes = chunk->bytes;
    struct wire_reader in = wire_reader(chunk->bytes, chunk->size);
    for (struct field field; get_field(&in, &field);)
        if (!take_thread_field(thread, &field))
            return false;
    return !in.failed;
}

void stored_thread_free(struct stored_thread *thread)
{
    free(thread->modules);
    free(thread->texts);
    free(thread->kernel_frames);
    *thread = (struct stored_thread){0};
}

struct node_reader node_reader(const struct stored_thread *thread)
{
    return (struct node_reader){thread, wire_reader(thread->nodes.bytes, thread->nodes.size), 0};
}

bool node_reader_next(struct node_reader *reader, struct stored_node *node)
{
    struct wire_reader *in = &reader->in;
    if (in->next >= in->end || in->failed)
        return false;
    node->kind = get_varint(in);
    uint64_t parent = get_varint(in), module = get_varint(in);
    node->key = get_varint(in);
    node->calls = get_varint(in);
    node->blocked = get_varint(in);
    node->preempted = get_varint(in);
    for (unsigned column = 0; column <= reader->thread->event_count; column++) {
        node->sum[column] = unzigzag(get_varint(in));
        node->variance[column] = (double)get_varint(in);
        node->variance[column] += (double)get_varint(in) * 0x1p64;
    }

    bool is_first = reader->count == 0, names_text = node_has_text(node->kind);
    if (reader->count == MAX_NODES || is_first != (node->kind == NODE_ROOT) ||
        (!is_first && parent >= reader->count) || module > reader->thread->module_count ||
        (names_text && node->key - 1 >= reader->thread->text_count))
        in->failed = true;
    node->parent = is_first ? 0 : parent;
    node->module = module;
    reader->count += !in->failed;
    return !in->failed;
}

bool get_packet(struct wire_reader *in, struct packet *packet)
{
    const uint8_t *header = in->next < in->end ? get_bytes(in, sizeof packet->header) : NULL;
    if (!header)
        return false;
    memcpy(&packet->header, header, sizeof packet->header);
    packet->records = get_bytes(in, packet->header.size);
    return packet->records != NULL;
}
