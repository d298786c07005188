#include "format/kernel_events.h"

#include <string.h>

uint8_t *put_kernel_event(uint8_t *out, const struct kernel_event *event, uint64_t previous_time)
{
    uint8_t numbers[5 * VARINT_MAX_BYTES];
    uint8_t *end = put_varint(numbers, zigzag((int64_t)(event->time - previous_time)));
    end = put_varint(put_varint(end, event->cpu), event->tid);
    end = put_varint(put_varint(end, event->subject), event->detail);

    size_t size = (size_t)(end - numbers);
    out = put_varint(put_varint(out, event->type), size + event->size);
    out = mempcpy(out, numbers, size);
    return event->size ? mempcpy(out, event->text, event->size) : out;
}

bool get_kernel_event(struct wire_reader *in, struct kernel_event *event)
{
    if (in->next >= in->end)
        return false;
    event->type = get_varint(in);
    uint64_t size = get_varint(in);
    const uint8_t *bytes = get_bytes(in, size);
    if (in->failed)
        return false;

    struct wire_reader contents = wire_reader(bytes, size);
    event->time += (uint64_t)unzigzag(get_varint(&contents));
    event->cpu = (uint32_t)get_varint(&contents);
    event->tid = (uint32_t)get_varint(&contents);
    event->subject = (uint32_t)get_varint(&contents);
    event->detail = (uint32_t)get_varint(&contents);
    event->text = (const char *)contents.next;
    event->size = (size_t)(contents.end - contents.next);
    in->failed = contents.failed || event->size > MAX_TEXT_BYTES;
    return !in->failed;
}
