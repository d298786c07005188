/* Indexes the nodes that the shim made, by the functions that they stand for. */
#include "merge/join/state.h"

static bool is_measured(const struct joined_tree *tree, uint32_t node)
{
    return kind_of(tree, node) == NODE_FUNCTION || kind_of(tree, node) == NODE_CALL;
}

uint32_t measured_above(const struct joined_tree *tree, uint32_t node)
{
    do
        node = tree->nodes.frames[node].parent;
    while (node && !is_measured(tree, node));
    return node;
}

uint32_t node_for_function(const struct joined_thread *thread, uint32_t node)
{
    return map_get(&thread->traits, FIRST_NODE, thread->tree.nodes.frames[node].module,
                   thread->functions[node]);
}

struct symbol_module *file_of(const struct joined_thread *thread, uint32_t module)
{
    struct module_identity identity = module_identity_parse(thread->stored->modules[module - 1]);
    struct symbol_module *file = symbols_module(thread->run->merge->symbols, &identity);
    free((void *)identity.path);
    return file;
}

static uint64_t function_of_call(const struct joined_thread *thread, const struct tree_frame *node)
{
    char *name = slice_text(thread->stored->texts[node->address - 1]);
    const struct symbol *symbol =
        node->module ? symbols_definition(file_of(thread, node->module), name) : NULL;
    free(name);
    return symbol ? symbol->start : 0;
}

uint64_t function_at(const struct joined_thread *thread, const struct tree_frame *node)
{
    struct name_table *names = thread->run->merge->names;
    struct slice module = node->module ? thread->stored->modules[node->module - 1] : (struct slice){0};
    const struct named_function *function =
        name_table_find(names, name_table_module(names, module), node->address);
    return function ? function->start : thread->call_count ? node->address : 0;
}

static void index_node(struct joined_thread *thread, uint32_t number)
{
    const struct tree_frame *node = &thread->tree.nodes.frames[number];
    uint64_t *function = &thread->functions[number];
    if (node->kind == NODE_CALL) {
        *function = function_of_call(thread, node);
        map_add(&thread->traits, CALLED_MODULE, node->module, 0, 1);
        map_add(&thread->traits, WRAPPED_FUNCTION, node->module, *function, 1);
        if (kind_of(&thread->tree, node->parent) == NODE_FRAME)
            map_add(&thread->traits, CALL_FROM_FRAME, node->module, node->parent, number);
    } else if (node->kind == NODE_FUNCTION) {
        *function = function_at(thread, node);
        map_add(&thread->traits, HOOKED_MODULE, node->module, 0, 1);
        thread->has_hooks = true;
    } else if (node->kind == NODE_COUNTED || node->kind == NODE_EXACT ||
               (node->kind == NODE_SAMPLE && node->parent)) {
        *function = function_at(thread, node);
        map_add(&thread->traits,
                node->kind == NODE_COUNTED ? COUNTED_FUNCTION
                : node->kind == NODE_EXACT ? EXACT_FUNCTION
                                           : LEAF_FUNCTION,
                node->module, *function, 1);
        thread->has_hooks |= node->kind == NODE_COUNTED;
        thread->has_counted |= node->kind == NODE_COUNTED;
    }
    for (unsigned kind = 0; node->kind == NODE_SAMPLE && node->parent && kind < thread->tree.kinds; kind++)
        thread->has_leaves[kind] |= cost_of(&thread->tree, number, kind)->sum != 0;
    if (is_measured(&thread->tree, number))
        map_add(&thread->traits, FIRST_NODE, node->module, *function, number);
    if (node->kind == NODE_FUNCTION && kind_of(&thread->tree, node->parent) == NODE_FRAME)
        map_add(&thread->measured, node->parent, node->module, *function, number);
}

/* Of several nodes for one callee, that with no frames between is meant unless a chain of frames matches. */
static void add_callee(struct joined_thread *thread, uint32_t caller, uint32_t node, bool is_nearest)
{
    const struct tree_frame *nodes = thread->tree.nodes.frames;
    uint32_t known = map_get(&thread->measured, caller, nodes[node].module, thread->functions[node]);
    if (!known || (is_nearest && (known == SEVERAL_NODES || nodes[known].parent != caller)))
        map_replace(&thread->measured, caller, nodes[node].module, thread->functions[node],
                    !known || nodes[node].parent == caller ? node : SEVERAL_NODES);
}

void index_tree(struct joined_thread *thread)
{
    const struct joined_tree *tree = &thread->tree;
    uint32_t *callers = xcalloc(tree->stored_count, sizeof *callers);
    thread->functions = xcalloc(tree->stored_count, sizeof *thread->functions);
    for (uint32_t node = 1; node < tree->stored_count; node++) {
        index_node(thread, node);
        callers[node] = is_measured(tree, node) ? node : 0;
    }
    for (int distance = 0; distance <= (thread->has_hooks ? MAX_INLINED_NODES : 0); distance++) {
        for (uint32_t node = 1; node < tree->stored_count; node++) {
            if (!callers[node] || (distance && kind_of(tree, callers[node]) != NODE_FUNCTION))
                continue;
            callers[node] = measured_above(tree, callers[node]);
            add_callee(thread, callers[node], node, distance == 0);
        }
    }
    free(callers);
}
