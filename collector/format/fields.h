/* Lists of fields (wire.h): building them in memory that grows, and taking text out of them. */
#ifndef PMCB_FORMAT_FIELDS_H
#define PMCB_FORMAT_FIELDS_H

#include "wire.h"

/* Start with {0}. Set `size` to 0 to use it again, and free `bytes` at the end. */
struct byte_buffer {
    uint8_t *bytes;
    size_t size, capacity;
};

void buffer_add(struct byte_buffer *buffer, const void *bytes, size_t size);
void buffer_add_varint(struct byte_buffer *buffer, uint64_t value);
void buffer_add_number(struct byte_buffer *buffer, unsigned id, uint64_t value); /* 0 is left out */
void buffer_add_bytes(struct byte_buffer *buffer, unsigned id, const void *bytes, size_t size);
void buffer_add_text(struct byte_buffer *buffer, unsigned id, const char *text); /* "" is left out */

/* Bytes inside a chunk. */
struct slice {
    const uint8_t *bytes;
    size_t size;
};

static inline struct slice field_slice(const struct field *field)
{
    return (struct slice){field->bytes, field->size};
}

/* Finds the next field `id` of a list; start with `in` at the list's first byte. */
bool next_field_of(struct wire_reader *in, unsigned id, struct slice *value);

/* How much of a slice is text: up to its first 0, and at most MAX_TEXT_BYTES. */
size_t slice_text_length(struct slice slice);

/* That text, for the caller to free. */
char *slice_text(struct slice slice);

#endif
