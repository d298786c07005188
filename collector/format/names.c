#include "format/names.h"
#include "base/tables.h"
#include "format/symbols_chunk.h"
#include <string.h>

enum { CHUNK_TARGET_BYTES = 1 << 20 };

struct module_entry {
    struct named_module module;
    uint32_t index;
    struct name_entry *by_name;
    struct byte_buffer key;
    UT_hash_handle hh;
};

struct module_address {
    uint64_t module, address; /* the module's index */
};

struct function_entry {
    struct named_function function;
    struct module_address key;
    UT_hash_handle hh;
};

struct address_entry {
    struct named_address address;
    struct module_address key;
    UT_hash_handle hh;
};

struct name_entry {
    const struct named_function *function;
    bool ambiguous;
    UT_hash_handle hh;
};

struct name_table {
    struct place_table *places;
    struct module_entry *modules;
    struct address_entry *addresses;
    struct function_entry *by_start[2]; /* with a name, and without */
    struct function_entry **functions;
    size_t function_count;
};

struct name_table *name_table_new(void)
{
    struct name_table *table = xcalloc(1, sizeof *table);
    table->places = place_table_new();
    return table;
}

void name_table_free(struct name_table *table)
{
    if (!table)
        return;
    for (struct module_entry *entry = table->modules; entry; entry = entry->hh.next) {
        FREE_HASH(entry->by_name);
        free((void *)entry->module.identity.path);
        free(entry->key.bytes);
    }
    FREE_HASH(table->modules);
    FREE_HASH(table->addresses);
    HASH_CLEAR(hh, table->by_start[0]);
    HASH_CLEAR(hh, table->by_start[1]);
    for (size_t i = 0; i < table->function_count; i++) {
        free((void *)table->functions[i]->function.name);
        free((void *)table->functions[i]->function.file);
        free((void *)table->functions[i]->function.mangled);
        free((void *)table->functions[i]->function.aliases);
        free(table->functions[i]);
    }
    free(table->functions);
    place_table_free(table->places);
    free(table);
}

struct module_identity module_identity_parse(struct slice fields)
{
    struct module_identity identity = {0};
    struct slice path = {0};
    struct wire_reader in = wire_reader(fields.size ? fields.bytes : (const void *)"", fields.size);
    for (struct field field; get_field(&in, &field);) {
        if (field.id == MODULE_PATH) {
            path = field_slice(&field);
        } else if (field.id == MODULE_BUILD_ID && field.size <= MAX_BUILD_ID_BYTES) {
            identity.build_id = field.bytes;
            identity.build_id_size = field.size;
        } else if (field.id == MODULE_SIZE) {
            identity.size = field.number;
        } else if (field.id == MODULE_MTIME) {
            identity.mtime = field.number;
        }
    }
    identity.path = slice_text(path);
    return identity;
}

static void encode_module(struct byte_buffer *out, const struct module_identity *identity)
{
    buffer_add_text(out, MODULE_PATH, identity->path);
    buffer_add_number(out, MODULE_SIZE, identity->size);
    buffer_add_number(out, MODULE_MTIME, identity->mtime);
    /* Last, so that a module's entry can find it at the end of its key. */
    buffer_add_bytes(out, MODULE_BUILD_ID, identity->build_id, identity->build_id_size);
}

const struct named_module *name_table_module(struct name_table *table, struct slice fields)
{
    struct module_identity identity = module_identity_parse(fields);
    const char *slash = strrchr(identity.path, '/'), *name = slash ? slash + 1 : identity.path;
    struct module_identity build = {name, identity.build_id, identity.build_id_size, 0, 0};
    struct byte_buffer key = {0};
    encode_module(&key, identity.build_id_size ? &build : &identity);

    struct module_entry *entry;
    HASH_FIND(hh, table->modules, key.bytes, key.size, entry);
    if (entry) {
        free(key.bytes);
        free((void *)identity.path);
        return &entry->module;
    }
    identity.build_id = key.bytes + key.size - identity.build_id_size;
    entry = xcalloc(1, sizeof *entry);
    *entry = (struct module_entry){
        .module = {identity, name, NULL}, .index = HASH_COUNT(table->modules), .key = key};
    HASH_ADD_KEYPTR(hh, table->modules, key.bytes, key.size, entry);
    return &entry->module;
}

static struct module_entry *entry_of(const struct named_module *module)
{
    return (struct module_entry *)module;
}

static struct address_entry *find_address(const struct name_table *table, const struct named_module *module,
                                          uint64_t address)
{
    struct module_address key = {entry_of(module)->index, address};
    struct address_entry *entry;
    HASH_FIND(hh, table->addresses, &key, sizeof key, entry);
    return entry;
}

const struct named_function *name_table_find(const struct name_table *table,
                                             const struct named_module *module, uint64_t address)
{
    const struct address_entry *entry = find_address(table, module, address);
    return entry ? entry->address.function : NULL;
}

const struct named_address *name_table_address(const struct name_table *table,
                                               const struct named_module *module, uint64_t address)
{
    return (const struct named_address *)find_address(table, module, address);
}

const struct named_address *name_table_next_address(const struct name_table *table,
                                                    const struct named_address *previous)
{
    return previous ? ((const struct address_entry *)previous)->hh.next : table->addresses;
}

void name_table_set_file(const struct named_module *module, struct symbol_module *file)
{
    entry_of(module)->module.file = file;
}

void name_table_set_definition(const struct named_function *function, const char *file, uint32_t line)
{
    struct named_function *own = (struct named_function *)function;
    free((void *)own->file);
    own->file = xstrdup(file);
    own->line = line;
}

void name_table_set_place(struct name_table *table, const struct named_address *address,
                          const struct source_location *location)
{
    ((struct named_address *)address)->place = place_table_add(table->places, location);
}

static struct function_entry *copy_function(struct name_table *table, const struct named_function *function)
{
    struct function_entry *entry = xcalloc(1, sizeof *entry);
    entry->function = *function;
    entry->function.name = xstrdup(function->name);
    entry->function.file = xstrdup(function->file ? function->file : "");
    entry->function.mangled = xstrdup(function->mangled ? function->mangled : "");
    entry->function.aliases = xstrdup(function->aliases ? function->aliases : "");
    entry->function.index = table->function_count;
    entry->key = (struct module_address){entry_of(function->module)->index, function->start};
    *APPEND(table->functions, table->function_count) = entry;
    return entry;
}

static struct function_entry *new_function(struct name_table *table, const struct named_function *function)
{
    struct function_entry *entry = copy_function(table, function);
    struct module_entry *module = entry_of(function->module);
    struct name_entry *named;
    HASH_FIND_STR(module->by_name, entry->function.name, named);
    if (named) {
        named->ambiguous = true;
    } else {
        named = xcalloc(1, sizeof *named);
        named->function = &entry->function;
        HASH_ADD_KEYPTR(hh, module->by_name, entry->function.name, strlen(entry->function.name), named);
    }
    return entry;
}

const struct named_function *name_table_add(struct name_table *table, const struct named_module *module,
                                            uint64_t address, const struct named_function *function)
{
    struct address_entry *entry = find_address(table, module, address);
    if (entry && (!entry->address.function->unnamed || function->unnamed))
        return entry->address.function;
    if (!entry) {
        entry = xcalloc(1, sizeof *entry);
        entry->key = (struct module_address){entry_of(module)->index, address};
        entry->address = (struct named_address){.module = module, .value = address};
        HASH_ADD(hh, table->addresses, key, sizeof entry->key, entry);
    }
    struct module_address key = {entry_of(function->module)->index, function->start};
    struct function_entry *known;
    HASH_FIND(hh, table->by_start[function->unnamed], &key, sizeof key, known);
    if (!known) {
        known = new_function(table, function);
        HASH_ADD(hh, table->by_start[function->unnamed], key, sizeof key, known);
    }
    return entry->address.function = &known->function;
}

const struct named_function *name_table_by_name(struct name_table *table, const struct named_module *module,
                                                const char *name)
{
    struct name_entry *named;
    HASH_FIND_STR(entry_of(module)->by_name, name, named);
    if (named && !named->ambiguous)
        return named->function;
    const struct named_function *function =
        &new_function(table, &(struct named_function){.module = module, .name = name})->function;
    if (named) {
        named->function = function;
        named->ambiguous = false;
    }
    return function;
}

const struct named_function *name_table_add_inlined(struct name_table *table,
                                                    const struct named_module *module,
                                                    const struct source_function *inlined)
{
    struct named_function function = {.module = module,
                                      .name = inlined->name,
                                      .file = inlined->file,
                                      .mangled = inlined->linkage_name,
                                      .line = inlined->line,
                                      .is_inlined = true};
    return &copy_function(table, &function)->function;
}

size_t name_table_count(const struct name_table *table)
{
    return table->function_count;
}

const struct named_function *name_table_function(const struct name_table *table, size_t index)
{
    return &table->functions[index]->function;
}

bool name_table_has_unnamed(const struct name_table *table)
{
    for (const struct address_entry *entry = table->addresses; entry; entry = entry->hh.next)
        if (entry->address.function->unnamed)
            return true;
    return false;
}

static bool read_address(struct name_table *table, const struct named_module *module,
                         const struct field *list)
{
    struct field fields[ADDRESS_ALIASES + 1] = {0};
    struct wire_reader in = wire_reader(list->bytes, list->size);
    for (struct field field; get_field(&in, &field);)
        if (field.id < COUNT_OF(fields))
            fields[field.id] = field;
    if (in.failed || HASH_COUNT(table->addresses) >= MAX_NAMED_ADDRESSES)
        return false;

    char *name = slice_text(field_slice(&fields[ADDRESS_NAME]));
    char *file = slice_text(field_slice(&fields[ADDRESS_FILE]));
    char *mangled = slice_text(field_slice(&fields[ADDRESS_MANGLED]));
    char *aliases = slice_text(field_slice(&fields[ADDRESS_ALIASES]));
    struct slice definer = field_slice(&fields[ADDRESS_DEFINED_IN]);
    struct named_function function = {
        .module = definer.size ? name_table_module(table, definer) : module,
        .start = fields[ADDRESS_START].number,
        .name = name,
        .file = file,
        .mangled = mangled,
        .aliases = aliases,
        .line = fields[ADDRESS_LINE].number,
        .unnamed = fields[ADDRESS_UNNAMED].number != 0,
    };
    const struct named_function *known =
        name_table_add(table, module, fields[ADDRESS_VALUE].number, &function);
    if (!*known->file && *file && known->start == function.start)
        name_table_set_definition(known, file, function.line);
    struct named_address *address = &find_address(table, module, fields[ADDRESS_VALUE].number)->address;
    address->place = address->place ?: place_table_numbered(table->places, fields[ADDRESS_PLACE].number);
    free(aliases);
    free(name);
    free(file);
    free(mangled);
    return true;
}

bool name_table_read(struct name_table *table, const struct chunk *chunk)
{
    const struct named_module *module = NULL;
    place_table_begin_chunk(table->places);
    struct wire_reader in = wire_reader(chunk->bytes, chunk->size);
    for (struct field field; get_field(&in, &field);) {
        if (field.id == SYMBOLS_MODULE)
            module = name_table_module(table, field_slice(&field));
        else if (field.id == SYMBOLS_ADDRESS ? !module || !read_address(table, module, &field)
                                             : !place_table_read(table->places, &field))
            return false;
    }
    return !in.failed;
}

static void add_module_field(struct byte_buffer *out, unsigned id, const struct named_module *module)
{
    struct byte_buffer list = {0};
    if (*module->identity.path)
        encode_module(&list, &module->identity);
    buffer_add_bytes(out, id, list.bytes, list.size);
    free(list.bytes);
}

static void encode_address(struct byte_buffer *out, const struct named_address *address, bool is_repeat)
{
    const struct named_function *function = address->function;
    buffer_add_number(out, ADDRESS_VALUE, address->value);
    buffer_add_number(out, ADDRESS_START, function->start);
    buffer_add_text(out, ADDRESS_NAME, function->name);
    buffer_add_number(out, ADDRESS_UNNAMED, function->unnamed);
    if (function->module != address->module)
        add_module_field(out, ADDRESS_DEFINED_IN, function->module);
    if (is_repeat)
        return;
    buffer_add_text(out, ADDRESS_FILE, function->file);
    buffer_add_number(out, ADDRESS_LINE, function->line);
    buffer_add_text(out, ADDRESS_MANGLED, function->mangled);
    buffer_add_text(out, ADDRESS_ALIASES, function->aliases);
}

static int compare_addresses(const struct address_entry *a, const struct address_entry *b)
{
    return a->key.module != b->key.module ? ORDER(a->key.module, b->key.module)
                                          : ORDER(a->key.address, b->key.address);
}

void name_table_write(struct name_table *table, struct chunk_writer *writer)
{
    HASH_SORT(table->addresses, compare_addresses);
    struct byte_buffer chunk = {0}, list = {0};
    const struct named_address *before = NULL; /* in this chunk */
    for (const struct address_entry *entry = table->addresses; entry; entry = entry->hh.next) {
        const struct named_address *address = &entry->address;
        if (!before)
            place_table_begin_chunk(table->places);
        if (!before || address->module != before->module)
            add_module_field(&chunk, SYMBOLS_MODULE, address->module);
        list.size = 0;
        encode_address(&list, address, before && before->function == address->function);
        buffer_add_number(&list, ADDRESS_PLACE, place_table_write(table->places, &chunk, address->place));
        buffer_add_bytes(&chunk, SYMBOLS_ADDRESS, list.bytes, list.size);
        before = address;
        if (chunk.size >= CHUNK_TARGET_BYTES || !entry->hh.next) {
            chunk_writer_add(writer, CHUNK_SYMBOLS, chunk.bytes, chunk.size);
            chunk.size = 0;
            before = NULL;
        }
    }
    free(chunk.bytes);
    free(list.bytes);
}
