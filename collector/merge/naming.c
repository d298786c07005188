#include "merge/naming.h"
#include "base/memory.h"
#include <string.h>

struct thread_module {
    const struct named_module *named;
    struct symbol_module *file; /* at the path that this thread saw */
};

struct naming {
    struct name_table *names;
    struct symbols *symbols;
    const struct stored_thread *thread;
    struct thread_module *modules; /* by the thread's numbers, filled on first use */
};

static const struct named_module *named_module(struct naming *naming, size_t number)
{
    struct thread_module *module = &naming->modules[number];
    if (!module->named)
        module->named = name_table_module(naming->names,
                                          number ? naming->thread->modules[number - 1] : (struct slice){0});
    return module->named;
}

static struct symbol_module *module_file(struct naming *naming, size_t number)
{
    struct thread_module *module = &naming->modules[number];
    if (!module->file && number) {
        struct module_identity identity = module_identity_parse(naming->thread->modules[number - 1]);
        module->file = symbols_module(naming->symbols, &identity);
        free((void *)identity.path);
    } else if (!module->file) {
        module->file = symbols_module(naming->symbols, NULL);
    }
    return module->file;
}

/* Looks through the thread's other modules for the function that a PLT entry stands for. */
static const struct symbol *find_definition(struct naming *naming, const struct symbol *import,
                                            size_t *module)
{
    for (size_t other = 1; other <= naming->thread->module_count; other++) {
        const struct symbol *definition =
            other == *module ? NULL : symbols_definition(module_file(naming, other), import->linkage_name);
        if (definition) {
            *module = other;
            return definition;
        }
    }
    return import;
}

static bool is_mangled(const struct symbol *symbol)
{
    const char *stored = symbol->linkage_name;
    return stored && strcmp(stored, symbol->name) != 0 && strlen(stored) <= MAX_SYMBOL_BYTES;
}

static void name_address(struct naming *naming, size_t module, uint64_t address)
{
    const struct named_function *known =
        name_table_find(naming->names, named_module(naming, module), address);
    if (known && !known->unnamed)
        return;
    size_t definer = module;
    const struct symbol *symbol = symbols_lookup(module_file(naming, module), address);
    if (symbol->imported && symbol->linkage_name)
        symbol = find_definition(naming, symbol, &definer);
    struct named_function function = {
        .module = named_module(naming, definer),
        .start = symbol->start,
        .name = symbol->name,
        .file = symbol->file,
        .mangled = is_mangled(symbol) ? symbol->linkage_name : "",
        .line = symbol->line,
        .unnamed = !symbol->linkage_name,
    };
    name_table_add(naming->names, named_module(naming, module), address, &function);
}

void name_thread_addresses(struct name_table *names, struct symbols *symbols,
                           const struct stored_thread *thread)
{
    struct naming naming = {names, symbols, thread,
                            xcalloc(thread->module_count + 1, sizeof *naming.modules)};
    struct node_reader nodes = node_reader(thread);
    for (struct stored_node node; node_reader_next(&nodes, &node);)
        if (node_has_address(&node))
            name_address(&naming, node.module, node.key);
    free(naming.modules);
}
