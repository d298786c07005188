#include "format/places.h"
#include "base/tables.h"
#include "format/symbols_chunk.h"

enum kept_kind { KEPT_TEXT, KEPT_FUNCTION, KEPT_PLACE, KEPT_KINDS };
enum { MOST_KEPT = 1 << 24 };

struct kept {
    uint32_t chunk, number; /* what it was last written as */
    UT_hash_handle hh;
    uint64_t value[];
};

struct kept_set {
    struct kept *all;
    const void **read; /* in this chunk, by number - 1 */
    size_t read_count;
    uint32_t written_count;
};

struct place_table {
    struct kept_set sets[KEPT_KINDS];
    uint32_t chunk;
};

struct place_table *place_table_new(void)
{
    return xcalloc(1, sizeof(struct place_table));
}

void place_table_free(struct place_table *table)
{
    for (unsigned kind = 0; kind < KEPT_KINDS; kind++) {
        FREE_HASH(table->sets[kind].all);
        free(table->sets[kind].read);
    }
    free(table);
}

/* A 0 follows the copy, which ends a text. */
static const void *keep(struct place_table *table, enum kept_kind kind, const void *value, size_t size)
{
    struct kept *kept;
    HASH_FIND(hh, table->sets[kind].all, value, size, kept);
    if (!kept) {
        kept = xcalloc(1, sizeof *kept + size + 1);
        memcpy(kept->value, value, size);
        HASH_ADD_KEYPTR(hh, table->sets[kind].all, kept->value, size, kept);
    }
    return kept->value;
}

static const char *keep_text(struct place_table *table, const char *text)
{
    return keep(table, KEPT_TEXT, text ?: "", strlen(text ?: ""));
}

static const struct source_function *keep_function(struct place_table *table,
                                                   const struct source_function *given)
{
    struct source_function function;
    memset(&function, 0, sizeof function); /* its padding is part of the key */
    function.name = keep_text(table, given->name);
    function.linkage_name = keep_text(table, given->linkage_name);
    function.file = keep_text(table, given->file);
    function.line = given->line;
    return keep(table, KEPT_FUNCTION, &function, sizeof function);
}

static const struct source_place *keep_place(struct place_table *table, struct source_place place)
{
    place.depth = place.caller ? place.caller->depth + 1 : 1;
    return keep(table, KEPT_PLACE, &place, sizeof place);
}

const struct source_place *place_table_add(struct place_table *table, const struct source_location *location)
{
    if (location->depth == 1 && !location->frames[0].line)
        return NULL;
    const struct source_place *place = NULL;
    for (size_t i = location->depth; i-- > 0;) {
        const struct source_frame *frame = &location->frames[i];
        place = keep_place(table, (struct source_place){
                                      .caller = place,
                                      .inlined = place ? keep_function(table, frame->inlined) : NULL,
                                      .file = keep_text(table, frame->file),
                                      .line = frame->line,
                                  });
    }
    return place;
}

void place_table_begin_chunk(struct place_table *table)
{
    table->chunk++;
    for (unsigned kind = 0; kind < KEPT_KINDS; kind++) {
        free(table->sets[kind].read);
        table->sets[kind] = (struct kept_set){.all = table->sets[kind].all};
    }
}

static struct kept *kept_of(const void *value)
{
    return (struct kept *)((const char *)value - offsetof(struct kept, value));
}

static uint32_t number_in_chunk(const struct place_table *table, const void *value)
{
    return kept_of(value)->chunk == table->chunk ? kept_of(value)->number : 0;
}

static uint32_t give_number(struct place_table *table, enum kept_kind kind, const void *value)
{
    kept_of(value)->chunk = table->chunk;
    return kept_of(value)->number = ++table->sets[kind].written_count;
}

static uint32_t write_text(struct place_table *table, struct byte_buffer *chunk, const char *text)
{
    if (!*text || number_in_chunk(table, text))
        return number_in_chunk(table, text);
    buffer_add_text(chunk, SYMBOLS_TEXT, text);
    return give_number(table, KEPT_TEXT, text);
}

static void write_row(struct byte_buffer *chunk, unsigned id, const uint32_t row[SOURCE_ROW_LENGTH])
{
    uint8_t bytes[SOURCE_ROW_LENGTH * VARINT_MAX_BYTES], *end = bytes;
    for (unsigned i = 0; i < SOURCE_ROW_LENGTH; i++)
        end = put_varint(end, row[i]);
    buffer_add_bytes(chunk, id, bytes, (size_t)(end - bytes));
}

static uint32_t write_function(struct place_table *table, struct byte_buffer *chunk,
                               const struct source_function *function)
{
    if (number_in_chunk(table, function))
        return number_in_chunk(table, function);
    uint32_t name = write_text(table, chunk, function->name);
    uint32_t symbol = write_text(table, chunk, function->linkage_name);
    write_row(chunk, SYMBOLS_INLINED,
              (uint32_t[]){name, symbol, write_text(table, chunk, function->file), function->line});
    return give_number(table, KEPT_FUNCTION, function);
}

// NOLINTNEXTLINE(misc-no-recursion): at most MAX_INLINED_DEPTH deep
uint32_t place_table_write(struct place_table *table, struct byte_buffer *chunk,
                           const struct source_place *place)
{
    if (!place || number_in_chunk(table, place))
        return place ? number_in_chunk(table, place) : 0;
    uint32_t caller = place_table_write(table, chunk, place->caller);
    uint32_t inlined = place->inlined ? write_function(table, chunk, place->inlined) : 0;
    write_row(chunk, SYMBOLS_PLACE,
              (uint32_t[]){caller, inlined, write_text(table, chunk, place->file), place->line});
    return give_number(table, KEPT_PLACE, place);
}

static const void *numbered(const struct place_table *table, enum kept_kind kind, uint64_t number)
{
    return number - 1 < table->sets[kind].read_count ? table->sets[kind].read[number - 1] : NULL;
}

const struct source_place *place_table_numbered(const struct place_table *table, uint64_t number)
{
    return numbered(table, KEPT_PLACE, number);
}

static const void *read_row(struct place_table *table, enum kept_kind kind, const struct field *field)
{
    uint64_t row[SOURCE_ROW_LENGTH];
    struct wire_reader in = wire_reader(field->bytes, field->size);
    for (unsigned i = 0; i < SOURCE_ROW_LENGTH; i++)
        row[i] = get_varint(&in);
    const char *file = numbered(table, KEPT_TEXT, row[2]) ?: keep_text(table, "");
    if (in.failed || row[3] > INT32_MAX)
        return NULL;
    if (kind == KEPT_FUNCTION)
        return keep_function(table,
                             &(struct source_function){numbered(table, KEPT_TEXT, row[0]),
                                                       numbered(table, KEPT_TEXT, row[1]), file, row[3]});
    struct source_place place = {numbered(table, KEPT_PLACE, row[0]), numbered(table, KEPT_FUNCTION, row[1]),
                                 file, row[3], 0};
    bool is_sound = place.caller ? place.inlined && place.caller->depth < MAX_INLINED_DEPTH : !place.inlined;
    return is_sound ? keep_place(table, place) : NULL;
}

bool place_table_read(struct place_table *table, const struct field *field)
{
    if (field->id < SYMBOLS_TEXT || field->id > SYMBOLS_PLACE)
        return true;
    enum kept_kind kind = field->id - SYMBOLS_TEXT;
    struct kept_set *set = &table->sets[kind];
    const void *value = kind == KEPT_TEXT
                            ? keep(table, kind, field->bytes, slice_text_length(field_slice(field)))
                            : read_row(table, kind, field);
    *APPEND(set->read, set->read_count) = value;
    return value && HASH_COUNT(set->all) <= MOST_KEPT;
}
