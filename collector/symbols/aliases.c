#include "symbols/aliases.h"

#include <string.h>

#include "base/memory.h"
#include "symbols/symbols.h"

enum { MOST_LISTED = 8 };

static bool is_mangled(const struct table_entry *entry)
{
    return entry->name[0] == '_' && entry->name[1] && strchr("ZRD", entry->name[1]);
}

/* C libraries give a function reserved, weak and versioned names beside its own. */
static bool may_be_folded(const struct table_entry *entry)
{
    bool is_spelling = entry->name[0] == '_' || entry->binding == STB_WEAK || strchr(entry->name, '@');
    return entry->kind <= ENTRY_PIECE && entry->has_size && !entry->is_ifunc &&
           (is_mangled(entry) || !is_spelling);
}

static bool is_among(const char *name, char *const *names, size_t count)
{
    while (count-- > 0)
        if (strcmp(names[count], name) == 0)
            return true;
    return false;
}

char *aliases_list(const struct symbol_table *table, const struct table_entry *entry, const char *name)
{
    char *names[MOST_LISTED], *list = NULL;
    size_t count = 0, more = 0;
    for (const struct table_entry *other = entry;
         other > table->entries && (--other)->start == entry->start;) {
        bool is_repeat = other->name_size == other[1].name_size &&
                         memcmp(other->name, other[1].name, other->name_size) == 0;
        if (is_repeat || !may_be_folded(other))
            continue;
        char *symbol = xstrndup(other->name, other->name_size), *alias = symbols_demangle(symbol);
        bool is_new = strcmp(alias, name) != 0 && !is_among(alias, names, count);
        more += is_new && count == MOST_LISTED;
        if (is_new && count < MOST_LISTED)
            names[count++] = alias;
        else
            free(alias);
        free(symbol);
    }
    for (size_t i = 0; i < count; i++) {
        char *longer = list ? xasprintf("%s, %s", list, names[i]) : xstrdup(names[i]);
        free(list);
        free(names[i]);
        list = longer;
    }
    if (more == 0)
        return list;
    char *longer = xasprintf("%s and %zu more", list, more);
    free(list);
    return longer;
}
