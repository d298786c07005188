/* Hashes that stand for what they were made from. */
#ifndef PMCB_BASE_HASH_H
#define PMCB_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

static inline uint64_t hash_step(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static inline uint64_t hash_text(const char *text, size_t length)
{
    uint64_t hash = length;
    for (size_t i = 0; i < length; i++)
        hash = hash_step(hash, (unsigned char)text[i]);
    return hash;
}

#endif
