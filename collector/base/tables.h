/* uthash and qsort, with what every user of them needs. */
#ifndef PMCB_TABLES_H
#define PMCB_TABLES_H

#include "base/memory.h"
#include <stdint.h>
#include <string.h>
#include <uthash.h>

/* uthash's own function takes a byte at a time, and our keys are mostly a word or two. */
static inline unsigned hash_words(const void *key, size_t size)
{
    uint64_t hash = size;
    for (size_t done = 0; done < size; done += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, (const char *)key + done, size - done < sizeof word ? size - done : sizeof word);
        hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    return (unsigned)(hash * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}
#undef HASH_FUNCTION
#define HASH_FUNCTION(key, size, hash) ((hash) = hash_words(key, size))

/* What a comparison function returns for two numbers. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* Unlike qsort(), takes an empty array that is NULL. */
#define SORT(array, count, compare) \
    ((count) > 1 ? qsort((array), (count), sizeof(__typeof__(*(array))), (compare)) : (void)0)

/* Frees a table whose handle is `hh`, and its entries. */
#define FREE_HASH(table)                    \
    do {                                    \
        __typeof__(table) entry_ = (table); \
        HASH_CLEAR(hh, table);              \
        while (entry_) {                    \
            void *next_ = entry_->hh.next;  \
            free(entry_);                   \
            entry_ = next_;                 \
        }                                   \
    } while (0)

#endif
