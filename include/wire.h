/*
 * Varints (LEB128) and the fields that chunks are made of. A field is the varint `id << 1` and a
 * number, or `id << 1 | 1`, a length and that many bytes.
 */
#ifndef PMCB_WIRE_H
#define PMCB_WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { VARINT_MAX_BYTES = 10, FIELD_MAX_OVERHEAD = 2 * VARINT_MAX_BYTES };

static inline uint64_t zigzag(int64_t value)
{
    return (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0);
}

static inline int64_t unzigzag(uint64_t value)
{
    return (int64_t)(value >> 1 ^ -(value & 1));
}

/* Writers return the end of what they wrote. The caller provides the room. */
static inline uint8_t *put_varint(uint8_t *out, uint64_t value)
{
    for (; __builtin_expect(value >= 0x80, 0); value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

static inline uint8_t *put_number_field(uint8_t *out, unsigned id, uint64_t value)
{
    return put_varint(put_varint(out, (uint64_t)id << 1), value);
}

static inline uint8_t *put_bytes_field(uint8_t *out, unsigned id, const void *bytes, size_t size)
{
    out = put_varint(put_varint(out, (uint64_t)id << 1 | 1), size);
    __builtin_memcpy(out, bytes, size);
    return out + size;
}

/* Reading past the end gives zeros and sets `failed`, so one check after many reads is enough. */
struct wire_reader {
    const uint8_t *next, *end;
    bool failed;
};

static inline struct wire_reader wire_reader(const void *bytes, size_t size)
{
    return (struct wire_reader){bytes, (const uint8_t *)bytes + size, false};
}

static inline uint64_t get_varint(struct wire_reader *in)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && in->next < in->end; shift += 7) {
        uint8_t byte = *in->next++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    in->failed = true;
    return 0;
}

/* Returns NULL if fewer than `size` bytes are left. */
static inline const uint8_t *get_bytes(struct wire_reader *in, uint64_t size)
{
    if (size > (uint64_t)(in->end - in->next)) {
        in->failed = true;
        return NULL;
    }
    in->next += size;
    return in->next - size;
}

/* A number field has no bytes, and a bytes field has the number 0. */
struct field {
    uint64_t id, number;
    const uint8_t *bytes;
    size_t size;
};

/* Returns false at the end, or on damage, which sets `failed`. */
static inline bool get_field(struct wire_reader *in, struct field *field)
{
    if (in->next >= in->end || in->failed)
        return false;
    uint64_t key = get_varint(in), value = get_varint(in);
    if (key & 1)
        *field = (struct field){.id = key >> 1, .bytes = get_bytes(in, value), .size = value};
    else
        *field = (struct field){.id = key >> 1, .number = value, .bytes = in->next};
    return !in->failed;
}

#endif
