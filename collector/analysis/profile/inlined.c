#include "analysis/profile/inlined.h"
#include "base/tables.h"

/* The functions of a module that are defined on one line. Templates make many. */
struct definitions {
    struct definition_key {
        const struct named_module *module;
        uint64_t line;
    } key;
    const struct named_function **functions;
    size_t count;
    UT_hash_handle hh;
};

struct resolved {
    struct resolved_key {
        const struct named_module *module;
        const struct source_function *inlined;
    } key;
    const struct named_function *function;
    UT_hash_handle hh;
};

struct inlined_functions {
    struct name_table *names;
    struct definitions *definitions; /* of functions with an address */
    struct resolved *resolved;
};

struct inlined_functions *inlined_functions_new(struct name_table *names)
{
    struct inlined_functions *functions = xcalloc(1, sizeof *functions);
    functions->names = names;
    return functions;
}

void inlined_functions_free(struct inlined_functions *functions)
{
    for (struct definitions *each = functions->definitions; each; each = each->hh.next)
        free(each->functions);
    FREE_HASH(functions->definitions);
    FREE_HASH(functions->resolved);
    free(functions);
}

static bool is_defined_with(const struct named_function *function, const struct source_function *inlined)
{
    return function->line && function->line == inlined->line && strcmp(function->file, inlined->file) == 0;
}

/* Without a mangled name, DWARF gives no parameters. */
static bool is_copy_of(const struct named_function *function, const struct source_function *inlined)
{
    size_t length = strlen(inlined->name);
    return is_defined_with(function, inlined) && strncmp(function->name, inlined->name, length) == 0 &&
           (!function->name[length] || (function->name[length] == '(' && !*inlined->linkage_name));
}

static struct definitions *definitions_at(struct inlined_functions *functions, struct definition_key key)
{
    struct definitions *found;
    HASH_FIND(hh, functions->definitions, &key, sizeof key, found);
    if (!found) {
        found = xcalloc(1, sizeof *found);
        found->key = key;
        HASH_ADD(hh, functions->definitions, key, sizeof key, found);
    }
    return found;
}

static void list_definitions(struct inlined_functions *functions)
{
    for (size_t i = 0; i < name_table_count(functions->names); i++) {
        const struct named_function *function = name_table_function(functions->names, i);
        struct definitions *line =
            definitions_at(functions, (struct definition_key){function->module, function->line});
        if (function->line)
            *APPEND(line->functions, line->count) = function;
    }
}

/* A function is one and the same where it was inlined and where it was not. */
static const struct named_function *find_function(struct inlined_functions *functions,
                                                  struct resolved_key key)
{
    if (!functions->definitions)
        list_definitions(functions);
    const struct definitions *line =
        definitions_at(functions, (struct definition_key){key.module, key.inlined->line});
    for (size_t i = 0; i < line->count; i++)
        if (is_copy_of(line->functions[i], key.inlined))
            return line->functions[i];
    return name_table_add_inlined(functions->names, key.module, key.inlined);
}

static const struct named_function *function_of(struct inlined_functions *functions, struct resolved_key key)
{
    struct resolved *resolved;
    HASH_FIND(hh, functions->resolved, &key, sizeof key, resolved);
    if (!resolved) {
        resolved = xmalloc(sizeof *resolved);
        *resolved = (struct resolved){.key = key, find_function(functions, key)};
        HASH_ADD(hh, functions->resolved, key, sizeof key, resolved);
    }
    return resolved->function;
}

struct node_frame inlined_frame_of(const struct named_address *address, const struct named_function *caller)
{
    const struct source_place *place = address->place;
    for (const struct source_place *level = place; caller && level && level->inlined; level = level->caller)
        if (is_defined_with(caller, level->inlined)) /* a lambda has two names */
            return (struct node_frame){caller, place, place->depth - level->depth};
    return (struct node_frame){address->function, place, place ? place->depth - 1 : 0};
}

unsigned inlined_expand(struct inlined_functions *functions, struct node_frame frame,
                        struct node_frame frames[MAX_INLINED_DEPTH])
{
    unsigned count = 0;
    const struct source_place *place = frame.place;
    for (unsigned level = 0; level <= frame.inlined_depth; level++, place = place ? place->caller : NULL) {
        const struct named_function *function =
            level < frame.inlined_depth
                ? function_of(functions, (struct resolved_key){frame.function->module, place->inlined})
                : frame.function;
        if (count == 0 || frames[count - 1].function != function) /* as on any path, recursion is one frame */
            frames[count++] = (struct node_frame){function, place, 0};
    }
    return count;
}
