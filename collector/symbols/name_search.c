#include "symbols/name_search.h"

#include <dwarf.h>
#include <string.h>

#include "base/memory.h"
#include "common/names.h"
#include "common/suggest.h"
#include "symbols/dwarf_file.h"
#include "symbols/module.h"

enum { DEEPEST_ENTRY = 64 };

static void replace(char **text, const char *with)
{
    free(*text);
    *text = xstrdup(with);
}

static void offer_name(struct name_search *search, const char *bare_glob, const char *name)
{
    struct suggestion suggestion = {bare_glob, search->misspelt, search->distance};
    suggestion_offer(&suggestion, name);
    if (suggestion.best == name) {
        replace(&search->misspelt, name);
        search->distance = suggestion.distance;
    }
    if (*bare_glob && strcasestr(name, bare_glob) &&
        (!search->longer || strlen(name) < strlen(search->longer)))
        replace(&search->longer, name);
}

static bool search_symbols(struct name_search *search, const struct symbol_table *table)
{
    char *bare = xstrdup(search->glob), *end = bare;
    for (const char *next = search->glob; *next; next++)
        if (*next != '*')
            *end++ = *next;
    *end = '\0';
    bool is_found = false;
    for (size_t i = 0; i < table->count && !is_found; i++) {
        const struct table_entry *entry = &table->entries[i];
        if (entry->kind != ENTRY_FUNCTION && entry->kind != ENTRY_PIECE)
            continue;
        struct function_names names;
        function_names_find(&names, entry->name, entry->name);
        is_found = name_matches(search->glob, &names) != MATCHES_NOT;
        offer_name(search, bare, names.all[names.count - 1]);
    }
    free(bare);
    return is_found;
}

static const char *text_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static bool is_named(Dwarf_Die *entry, const char *glob)
{
    const char *name = text_of(entry, DW_AT_name), *symbol = text_of(entry, DW_AT_linkage_name);
    struct function_names names;
    if (!name)
        return false;
    /* gcc gives no symbol to what has internal linkage, so its scope is not compared. */
    const char *colon = symbol ? NULL : strrchr(glob, ':');
    function_names_find(&names, symbol ?: name, name);
    return name_matches(colon ? colon + 1 : glob, &names) != MATCHES_NOT;
}

/* Returns the name of a function that holds an inlined copy, or NULL. */
// NOLINTNEXTLINE(misc-no-recursion): the depth is bounded
static const char *find_host(Dwarf_Die *parent, const char *glob, const char *host, unsigned depth)
{
    Dwarf_Die entry;
    if (depth > DEEPEST_ENTRY || dwarf_child(parent, &entry) != 0)
        return NULL;
    do {
        int tag = dwarf_tag(&entry);
        if (tag == DW_TAG_inlined_subroutine && host && is_named(&entry, glob))
            return host;
        const char *found =
            find_host(&entry, glob, tag == DW_TAG_subprogram ? text_of(&entry, DW_AT_name) : host, depth + 1);
        if (found)
            return found;
    } while (dwarf_siblingof(&entry, &entry) == 0);
    return NULL;
}

static bool search_inlined(struct name_search *search, const struct module *module)
{
    struct elf_file file;
    bool is_open = module->has_dwarf && module_open_dwarf(&file, module);
    struct dwarf_file *dwarf_file = is_open ? dwarf_file_open(&file) : NULL;
    Dwarf *dwarf = dwarf_file ? dwarf_file_restart(dwarf_file) : NULL;
    Dwarf_Die unit_entry;
    const char *host = NULL;
    for (Dwarf_CU *unit = NULL;
         dwarf && !host && dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &unit_entry, NULL) == 0;)
        host = find_host(&unit_entry, search->glob, NULL, 0);
    if (host)
        replace(&search->host, host);
    search->lacks_dwarf |= !dwarf;
    if (dwarf_file)
        dwarf_file_close(dwarf_file);
    if (is_open)
        elf_file_close(&file);
    return host;
}

void name_search_module(struct name_search *search, const struct module_identity *identity)
{
    if (search->defined_in)
        return;
    struct debuginfod *debuginfod = debuginfod_new();
    struct module module;
    module_load(&module, identity, debuginfod);
    bool has_local_symbols = false;
    for (size_t i = 0; i < module.table.count; i++)
        has_local_symbols |=
            module.table.entries[i].kind == ENTRY_FUNCTION && !module.table.entries[i].is_exported;
    search->lacks_symbols |= !has_local_symbols;
    if (search_symbols(search, &module.table))
        replace(&search->defined_in, basename(identity->path));
    else if (!search->inlined_in && search_inlined(search, &module))
        replace(&search->inlined_in, basename(identity->path));
    module_unload(&module);
    debuginfod_free(debuginfod);
}

void name_search_free(struct name_search *search)
{
    char *texts[] = {search->defined_in, search->inlined_in, search->host, search->misspelt, search->longer};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
}
