/* uthash and qsort, with what every user of them needs. */
#ifndef PMCB_TABLES_H
#define PMCB_TABLES_H

#include "base/memory.h"
#include <uthash.h>

/* What a comparison function returns for two numbers. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* Unlike qsort(), takes an empty array that is NULL. */
#define SORT(array, count, compare) \
    ((count) > 1 ? qsort((array), (count), sizeof(__typeof__(*(array))), (compare)) : (void)0)

/* Frees a table whose handle is `hh`, and its entries. */
#define FREE_HASH(table)                   \
    do {                                   \
        __typeof__(table) entry_ = (table); \
        HASH_CLEAR(hh, table);             \
        while (entry_) {                   \
            void *next_ = entry_->hh.next; \
            free(entry_);                  \
            entry_ = next_;                \
        }                                  \
    } while (0)

#endif
