/* Places in the source, each kept once. names.h says which one an address has, and how they are stored. */
#ifndef PMCB_FORMAT_PLACES_H
#define PMCB_FORMAT_PLACES_H

#include "format/fields.h"
#include "symbols/symbols.h"

/* Equal texts of one table have equal addresses, and so have equal functions and places. */
struct source_place {
    const struct source_place *caller;     /* where `inlined` was called; NULL if nothing was inlined */
    const struct source_function *inlined; /* the function that the line is in, or NULL likewise */
    const char *file;                      /* "" if unknown */
    uint32_t line;                         /* 0 if unknown */
    uint32_t depth;                        /* 1 for a place with no caller */
};

struct place_table;

struct place_table *place_table_new(void);
void place_table_free(struct place_table *table);

/* NULL if the location says nothing. */
const struct source_place *place_table_add(struct place_table *table, const struct source_location *location);

/* Numbers hold within one chunk. Call this before reading or writing each. */
void place_table_begin_chunk(struct place_table *table);

/* Adds the fields that define the place, unless the chunk has them. Returns its number; 0 for NULL. */
uint32_t place_table_write(struct place_table *table, struct byte_buffer *chunk,
                           const struct source_place *place);

/* Takes SYMBOLS_TEXT, SYMBOLS_INLINED and SYMBOLS_PLACE, and ignores the rest. False if it is malformed. */
bool place_table_read(struct place_table *table, const struct field *field);

/* NULL for 0, and for a number that the chunk has not defined. */
const struct source_place *place_table_numbered(const struct place_table *table, uint64_t number);

#endif
