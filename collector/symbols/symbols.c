#include "symbols/symbols.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "symbols/aliases.h"
#include "symbols/lines.h"
#include "symbols/module.h"
#include "symbols/variables.h"

#include <uthash.h>

enum { MODULES_NAMED_IN_A_HINT = 3 };

struct known_symbol {
    struct symbol symbol;
    UT_hash_handle hh; /* by symbol.start */
};

struct symbol_module {
    struct symbols *owner;
    struct module_identity identity; /* points into `key` */
    bool is_loaded, has_unnamed;
    struct module module;
    struct known_symbol *known;
    UT_hash_handle hh;
    uint8_t key[];
};

struct symbols {
    struct symbol_module *modules;
    struct debuginfod *debuginfod;
    char **hints; /* all that were ever returned */
    size_t hint_count;
};

struct symbols *symbols_new(void)
{
    struct symbols *symbols = xcalloc(1, sizeof *symbols);
    symbols->debuginfod = debuginfod_new();
    return symbols;
}

static void free_module(struct symbol_module *module)
{
    struct known_symbol *known = module->known;
    HASH_CLEAR(hh, module->known);
    for (struct known_symbol *next; known; known = next) {
        next = known->hh.next;
        free((char *)known->symbol.name);
        free((char *)known->symbol.short_name);
        free((char *)known->symbol.linkage_name);
        free((char *)known->symbol.aliases);
        free(known);
    }
    module_unload(&module->module);
    free(module);
}

void symbols_free(struct symbols *symbols)
{
    if (!symbols)
        return;
    struct symbol_module *module = symbols->modules;
    HASH_CLEAR(hh, symbols->modules);
    for (struct symbol_module *next; module; module = next) {
        next = module->hh.next;
        free_module(module);
    }
    for (size_t i = 0; i < symbols->hint_count; i++)
        free(symbols->hints[i]);
    free(symbols->hints);
    debuginfod_free(symbols->debuginfod);
    free(symbols);
}

struct symbol_module *symbols_module(struct symbols *symbols, const struct module_identity *identity)
{
    struct module_identity own = identity ? *identity : (struct module_identity){0};
    if (!own.path || !*own.path)
        own.path = "[unknown]";
    if (own.build_id_size > MAX_BUILD_ID_BYTES)
        own.build_id_size = 0;
    if (own.build_id_size > 0)
        own.size = own.mtime = 0;

    /* The key is the path, its NUL, the build id, the size and the mtime. */
    uint8_t key[MAX_SYMBOL_BYTES + 1 + MAX_BUILD_ID_BYTES + 2 * sizeof(uint64_t)];
    size_t path_size = strnlen(own.path, MAX_SYMBOL_BYTES);
    uint8_t *end = mempcpy(key, own.path, path_size);
    *end++ = '\0';
    if (own.build_id_size > 0)
        end = mempcpy(end, own.build_id, own.build_id_size);
    end = mempcpy(mempcpy(end, &own.size, sizeof own.size), &own.mtime, sizeof own.mtime);
    size_t key_size = (size_t)(end - key);

    struct symbol_module *module;
    HASH_FIND(hh, symbols->modules, key, key_size, module);
    if (module)
        return module;
    module = xcalloc(1, sizeof *module + key_size);
    memcpy(module->key, key, key_size);
    module->owner = symbols;
    module->identity = own;
    module->identity.path = (const char *)module->key;
    module->identity.build_id = module->key + path_size + 1;
    HASH_ADD_KEYPTR(hh, symbols->modules, module->key, key_size, module);
    return module;
}

const char *symbols_module_name(const struct symbol_module *module)
{
    const char *slash = strrchr(module->identity.path, '/');
    return slash && slash[1] ? slash + 1 : module->identity.path;
}

static struct module *loaded(struct symbol_module *module)
{
    if (!module->is_loaded)
        module_load(&module->module, &module->identity, module->owner->debuginfod);
    module->is_loaded = true;
    return &module->module;
}

static char *cut_to_limit(char *text)
{
    if (text && strlen(text) > MAX_SYMBOL_BYTES)
        text[MAX_SYMBOL_BYTES] = '\0';
    return text;
}

static void describe_named(struct symbol *symbol, const struct table_entry *entry,
                           const struct symbol_table *table)
{
    symbol->linkage_name = xstrndup(entry->name, entry->is_apart ? MAX_SYMBOL_BYTES : entry->name_size);
    char *name = symbols_demangle(symbol->linkage_name);
    if (entry->kind == ENTRY_STUB) {
        char *target = name;
        name = cut_to_limit(xasprintf("%s@plt", target));
        free(target);
    }
    symbol->name = name;
    symbol->short_name = cut_to_limit(symbols_shorten(name));
    symbol->imported = entry->kind == ENTRY_IMPORTED;
    symbol->aliases = cut_to_limit(aliases_list(table, entry, name));
}

static void describe_unnamed(struct symbol *symbol, struct symbol_module *module)
{
    symbol->name = cut_to_limit(xasprintf("%s+0x%" PRIx64, symbols_module_name(module), symbol->start));
    symbol->short_name = xstrdup(symbol->name);
    module->has_unnamed = true;
}

const struct symbol *symbols_lookup(struct symbol_module *module, uint64_t address)
{
    uint64_t start;
    const struct table_entry *entry = module_find_function(loaded(module), address, &start);
    struct known_symbol *known;
    HASH_FIND(hh, module->known, &start, sizeof start, known);
    if (known)
        return &known->symbol;
    known = xcalloc(1, sizeof *known);
    known->symbol.start = start;
    if (entry)
        describe_named(&known->symbol, entry, &module->module.table);
    else
        describe_unnamed(&known->symbol, module);
    HASH_ADD(hh, module->known, symbol.start, sizeof start, known);
    return &known->symbol;
}

void symbols_note_hook(struct symbol_module *module, uint64_t address)
{
    table_set_part_apart(&loaded(module)->table, address);
}

const struct symbol *symbols_definition(struct symbol_module *module, const char *linkage_name)
{
    const struct table_entry *entry = table_find_export(&loaded(module)->table, linkage_name);
    return entry ? symbols_lookup(module, entry->start) : NULL;
}

bool symbols_extent(struct symbol_module *module, uint64_t address, uint64_t *start, uint64_t *end)
{
    const struct table_entry *entry = table_find_address(&loaded(module)->table, address);
    if (!entry || !entry->has_size)
        return unwind_ranges_find(&module->module.unwind_ranges, address, start, end);
    *start = entry->start;
    *end = entry->end;
    return true;
}

char *symbols_variable(struct symbol_module *module, uint64_t address)
{
    return module_name_variable(loaded(module), address);
}

bool symbols_module_has_hooks(struct symbol_module *module)
{
    return loaded(module)->has_hooks;
}

void symbols_for_each(struct symbol_module *module, void (*visit)(void *context, const struct code_symbol *),
                      void *context)
{
    const struct symbol_table *table = &loaded(module)->table;
    for (size_t i = 0; i < table->count; i++) {
        const struct table_entry *entry = &table->entries[i];
        if (entry->kind != ENTRY_FUNCTION && entry->kind != ENTRY_PIECE)
            continue;
        char name[MAX_SYMBOL_BYTES + 1];
        size_t size = strcspn(entry->name + 1, "@") + 1;
        *(char *)mempcpy(name, entry->name, size < MAX_SYMBOL_BYTES ? size : MAX_SYMBOL_BYTES) = '\0';
        visit(context, &(struct code_symbol){
                           .start = entry->start,
                           .size = entry->has_size ? entry->end - entry->start : 0,
                           .linkage_name = name,
                           .is_piece = entry->kind == ENTRY_PIECE,
                           .is_cold = strstr(name + entry->name_size, ".cold"),
                           .is_ifunc = entry->is_ifunc,
                       });
    }
}

void symbols_locate(struct symbol_module *module, const uint64_t *addresses, size_t count,
                    source_visitor *visit, void *context)
{
    struct elf_file file;
    if (count == 0 || !module_open_dwarf(&file, loaded(module)))
        return;
    struct dwarf_file *dwarf = dwarf_file_open(&file);
    lines_locate(dwarf, addresses, count, visit, context);
    dwarf_file_close(dwarf);
    elf_file_close(&file);
}

static bool lacks_names(const struct symbol_module *module, enum module_gap gap)
{
    return module->has_unnamed && module->module.gap == gap;
}

/* One library can be known by several paths, as /lib and /usr/lib. */
static bool is_first_of_its_name(const struct symbol_module *module, enum module_gap gap)
{
    const struct symbol_module *other = module->hh.prev;
    while (other &&
           !(lacks_names(other, gap) && strcmp(symbols_module_name(other), symbols_module_name(module)) == 0))
        other = other->hh.prev;
    return !other;
}

/* "a, b, c and 2 more", or NULL if no module lacks names for this reason. */
static char *list_modules(const struct symbols *symbols, enum module_gap gap)
{
    char *list = NULL;
    size_t count = 0;
    for (const struct symbol_module *module = symbols->modules; module; module = module->hh.next) {
        if (!lacks_names(module, gap) || !is_first_of_its_name(module, gap) ||
            ++count > MODULES_NAMED_IN_A_HINT)
            continue;
        char *longer =
            xasprintf("%s%s%.200s", list ? list : "", list ? ", " : "", symbols_module_name(module));
        free(list);
        list = longer;
    }
    if (count <= MODULES_NAMED_IN_A_HINT)
        return list;
    char *longer = xasprintf("%s and %zu more", list, count - MODULES_NAMED_IN_A_HINT);
    free(list);
    return longer;
}

static char *make_hint(const struct symbols *symbols, enum module_gap gap)
{
    static const char *const explanations[] = {
        [GAP_CHANGED] = "rebuilt or replaced since the run; record again, or collect before rebuilding",
        [GAP_MISSING] = "deleted, or not on this machine; collect while the files that ran are in place",
        [GAP_UNREADABLE] = "not readable; collect as a user who can read the files that ran",
        [GAP_STRIPPED] = "stripped; use an unstripped build or install its debug symbols (-dbgsym)",
    };
    char *modules = list_modules(symbols, gap);
    if (!modules)
        return NULL;
    char *hint = xasprintf("names are missing in %s: %s%s", modules, explanations[gap],
                           gap == GAP_STRIPPED ? debuginfod_advice(symbols->debuginfod) : "");
    free(modules);
    return hint;
}

const char *symbols_hint(struct symbols *symbols, size_t index)
{
    for (enum module_gap gap = 0; gap < GAP_NO_REMEDY; gap++) {
        char *hint = make_hint(symbols, gap);
        if (hint && index-- == 0) {
            *APPEND(symbols->hints, symbols->hint_count) = hint;
            return hint;
        }
        free(hint);
    }
    return NULL;
}
