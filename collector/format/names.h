/*
 * The names of a recording's addresses, which SYMBOLS chunks keep after the binaries are gone.
 * Everything returned lasts until name_table_free().
 */
#ifndef PMCB_FORMAT_NAMES_H
#define PMCB_FORMAT_NAMES_H

#include "format/fields.h"
#include "format/places.h"
#include "format/reader.h"
#include "format/writer.h"
#include "symbols/symbols.h"

enum { MAX_NAMED_ADDRESSES = 1 << 22 };

/* Copies of one build under one base name are one module, wherever they were installed. */
struct named_module {
    struct module_identity identity; /* of the first copy; the path is "" for module 0 */
    const char *name;
    struct symbol_module *file; /* in a merge: the copy that gave names, or NULL */
};

struct named_function {
    const struct named_module *module;
    uint64_t start;
    const char *name, *file;
    const char *mangled; /* "" if `name` is its symbol */
    const char *aliases; /* "b, c": the functions that were folded into it, or "" */
    uint32_t line;
    bool unnamed;
    bool is_inlined; /* wherever it ran */
    uint32_t index;  /* set by the table: counts from 0 */
};

struct named_address {
    const struct named_module *module;
    uint64_t value;
    const struct named_function *function;
    const struct source_place *place; /* NULL if unknown */
};

struct name_table;

struct name_table *name_table_new(void);
void name_table_free(struct name_table *table);

/* Reads a THREAD_MODULE. The caller frees `identity.path`. */
struct module_identity module_identity_parse(struct slice fields);

/* The module that a THREAD_MODULE describes; an empty slice gives module 0. */
const struct named_module *name_table_module(struct name_table *table, struct slice fields);

/* NULL if the address is not in the table. */
const struct named_function *name_table_find(const struct name_table *table,
                                             const struct named_module *module, uint64_t address);

const struct named_address *name_table_address(const struct name_table *table,
                                               const struct named_module *module, uint64_t address);

/* The address after `previous`, or the first if that is NULL. */
const struct named_address *name_table_next_address(const struct name_table *table,
                                                    const struct named_address *previous);

void name_table_set_file(const struct named_module *module, struct symbol_module *file);
void name_table_set_definition(const struct named_function *function, const char *file, uint32_t line);
void name_table_set_place(struct name_table *table, const struct named_address *address,
                          const struct source_location *location);

/* Notes that `address` is in `function`, which is copied. A real name is never replaced. */
const struct named_function *name_table_add(struct name_table *table, const struct named_module *module,
                                            uint64_t address, const struct named_function *function);

/*
 * A function known by its name alone, such as a library call. If one function of the module has that
 * name already, it is the same one.
 */
const struct named_function *name_table_by_name(struct name_table *table, const struct named_module *module,
                                                const char *name);

/* A new function with no address, which no lookup finds. */
const struct named_function *name_table_add_inlined(struct name_table *table,
                                                    const struct named_module *module,
                                                    const struct source_function *inlined);

size_t name_table_count(const struct name_table *table);
const struct named_function *name_table_function(const struct name_table *table, size_t index);

/* True if some address has no real name. */
bool name_table_has_unnamed(const struct name_table *table);

/* Returns false if the chunk is malformed or the table is full. */
bool name_table_read(struct name_table *table, const struct chunk *chunk);
void name_table_write(struct name_table *table, struct chunk_writer *writer);

#endif
