#include "base/protobuf.h"
#include "base/memory.h"
#include "wire.h"
#include <string.h>

enum { TYPE_VARINT = 0, TYPE_FIXED64 = 1, TYPE_BYTES = 2, TYPE_BITS = 3 };

static uint8_t *room_for(struct protobuf *message, size_t size)
{
    if (message->capacity - message->size < size) {
        message->capacity = 2 * (message->size + size);
        message->bytes = xreallocarray(message->bytes, message->capacity, 1);
    }
    return message->bytes + message->size;
}

void protobuf_packed(struct protobuf *message, uint64_t value)
{
    uint8_t *start = room_for(message, VARINT_MAX_BYTES);
    message->size += (size_t)(put_varint(start, value) - start);
}

void protobuf_uint(struct protobuf *message, unsigned field, uint64_t value)
{
    protobuf_packed(message, (uint64_t)field << TYPE_BITS | TYPE_VARINT);
    protobuf_packed(message, value);
}

void protobuf_fixed64(struct protobuf *message, unsigned field, uint64_t value)
{
    protobuf_packed(message, (uint64_t)field << TYPE_BITS | TYPE_FIXED64);
    memcpy(room_for(message, sizeof value), &value, sizeof value);
    message->size += sizeof value;
}

void protobuf_bytes(struct protobuf *message, unsigned field, const void *bytes, size_t size)
{
    protobuf_packed(message, (uint64_t)field << TYPE_BITS | TYPE_BYTES);
    protobuf_packed(message, size);
    if (size)
        memcpy(room_for(message, size), bytes, size);
    message->size += size;
}

void protobuf_nest(struct protobuf *message, unsigned field, struct protobuf *inner)
{
    protobuf_bytes(message, field, inner->bytes, inner->size);
    inner->size = 0;
}

void protobuf_free(struct protobuf *message)
{
    free(message->bytes);
    *message = (struct protobuf){0};
}
