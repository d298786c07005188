#include "format/fields.h"
#include "base/memory.h"
#include "format.h"
#include <string.h>

static uint8_t *reserve(struct byte_buffer *buffer, size_t size)
{
    if (!buffer->bytes || size > buffer->capacity - buffer->size) {
        buffer->capacity = 2 * buffer->size + size + FIELD_MAX_OVERHEAD;
        buffer->bytes = xreallocarray(buffer->bytes, buffer->capacity, 1);
    }
    return buffer->bytes + buffer->size;
}

void buffer_add(struct byte_buffer *buffer, const void *bytes, size_t size)
{
    if (size)
        memcpy(reserve(buffer, size), bytes, size);
    buffer->size += size;
}

void buffer_add_varint(struct byte_buffer *buffer, uint64_t value)
{
    uint8_t bytes[VARINT_MAX_BYTES];
    buffer_add(buffer, bytes, (size_t)(put_varint(bytes, value) - bytes));
}

void buffer_add_number(struct byte_buffer *buffer, unsigned id, uint64_t value)
{
    if (!value)
        return;
    uint8_t *end = put_number_field(reserve(buffer, FIELD_MAX_OVERHEAD), id, value);
    buffer->size = end - buffer->bytes;
}

void buffer_add_bytes(struct byte_buffer *buffer, unsigned id, const void *bytes, size_t size)
{
    uint8_t *end = put_bytes_field(reserve(buffer, FIELD_MAX_OVERHEAD + size), id, size ? bytes : "", size);
    buffer->size = end - buffer->bytes;
}

void buffer_add_text(struct byte_buffer *buffer, unsigned id, const char *text)
{
    if (text && *text)
        buffer_add_bytes(buffer, id, text, strlen(text));
}

bool next_field_of(struct wire_reader *in, unsigned id, struct slice *value)
{
    for (struct field field; get_field(in, &field);) {
        if (field.id == id) {
            *value = field_slice(&field);
            return true;
        }
    }
    return false;
}

size_t slice_text_length(struct slice slice)
{
    size_t limit = slice.size < MAX_TEXT_BYTES ? slice.size : MAX_TEXT_BYTES;
    return limit ? strnlen((const char *)slice.bytes, limit) : 0;
}

char *slice_text(struct slice slice)
{
    return slice.size ? xstrndup((const char *)slice.bytes, slice_text_length(slice)) : xstrdup("");
}
