/* Builds a Protocol Buffers message in memory. Start with {0}. */
#ifndef PMCB_PROTOBUF_H
#define PMCB_PROTOBUF_H

#include <stddef.h>
#include <stdint.h>

struct protobuf {
    uint8_t *bytes;
    size_t size, capacity;
};

void protobuf_uint(struct protobuf *message, unsigned field, uint64_t value);
void protobuf_fixed64(struct protobuf *message, unsigned field, uint64_t value);
void protobuf_bytes(struct protobuf *message, unsigned field, const void *bytes, size_t size);

/* A number without a field, for the contents of a packed repeated one. */
void protobuf_packed(struct protobuf *message, uint64_t value);

/* Moves `inner` into a field, and leaves it empty for its next use. */
void protobuf_nest(struct protobuf *message, unsigned field, struct protobuf *inner);

void protobuf_free(struct protobuf *message);

#endif
