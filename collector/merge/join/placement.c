/*
 * Finds where an unwound path belongs in a thread's tree. The measured nodes of a path are a subsequence
 * of its frames, but for hooked functions that were also inlined, which have a node and no frame.
 */
#include "base/arrays.h"
#include "merge/join/state.h"
#include <sys/stat.h>

/* A wrapper that only passes a call on has at most this many frames. More mean that the shim is at work. */
enum { PASSING_FRAMES = 2 };

/* The loader's path may lead through a link or "..", while the kernel's does not. */
static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return !strcmp(a, b) || (stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
                             first.st_ino == second.st_ino);
}

static bool is_same_module(const struct module_identity *a, struct slice fields)
{
    struct module_identity b = module_identity_parse(fields);
    bool is_same = a->build_id_size ? a->build_id_size == b.build_id_size &&
                                          !memcmp(a->build_id, b.build_id, b.build_id_size)
                                    : a->mtime == b.mtime && is_same_file(a->path, b.path);
    free((void *)b.path);
    return is_same;
}

static uint32_t thread_module(struct joined_thread *thread, uint32_t logged)
{
    struct module_facts *facts = &thread->run->modules[logged];
    struct stored_thread *stored = thread->stored;
    if (logged < FIRST_LOGGED_MODULE)
        return 0;
    if (facts->numbered_for == thread->logged->number + 1)
        return facts->number;
    facts->file = NULL;
    facts->numbered_for = (uint32_t)thread->logged->number + 1;
    for (facts->number = 1; facts->number <= stored->module_count; facts->number++) {
        struct slice fields = stored->modules[facts->number - 1];
        if (!is_same_module(&facts->identity, fields))
            continue;
        if (!facts->shims_fields.size && !facts->identity.build_id_size)
            buffer_add(&facts->shims_fields, fields.bytes, fields.size);
        return facts->number;
    }
    *APPEND(stored->modules, stored->module_count) =
        facts->shims_fields.size ? (struct slice){facts->shims_fields.bytes, facts->shims_fields.size}
                                 : thread->run->log->modules[logged];
    return facts->number;
}

static const struct module_facts *facts_of(const struct joined_thread *thread, const struct tree_frame *frame)
{
    return &thread->run->modules[frame->module];
}

static uint64_t function_of_frame(struct joined_thread *thread, const struct tree_frame *frame)
{
    struct module_facts *facts = &thread->run->modules[frame->module];
    uint32_t module = thread_module(thread, frame->module);
    if (!module || facts->is_generated)
        return 0;
    facts->file = facts->file ?: file_of(thread, module);
    return symbols_lookup(facts->file, frame->address)->start;
}

/* As the shim does, leaves out _start or clone, and the runtime's frames up to the program's first. */
static size_t start_up_frames(const struct joined_thread *thread, const struct tree_frame *chain,
                              size_t count)
{
    size_t first = 1;
    while (first < count && facts_of(thread, &chain[first])->is_runtime)
        first++;
    if (chain->module == MODULE_OF_STAND_INS || count == 1 ||
        (first == 1 && !facts_of(thread, chain)->is_runtime))
        return 0;
    return first < count ? first : 1;
}

/* A frame's path in run->chain, outermost first. */
static const struct tree_frame *chain_of(const struct joined_thread *thread, uint32_t leaf, size_t *count)
{
    struct joined_run *run = thread->run;
    size_t depth = 0;
    for (uint32_t frame = leaf; frame; frame = run->log->frames[frame].parent)
        depth++;
    if (depth + 1 > run->chain_capacity)
        run->chain = xreallocarray(run->chain, run->chain_capacity = 2 * depth + 1, sizeof *run->chain);
    for (size_t at = depth; at--; leaf = run->log->frames[leaf].parent)
        run->chain[at] = run->log->frames[leaf];
    size_t skipped = depth ? start_up_frames(thread, run->chain, depth) : 0;
    *count = depth - skipped;
    return run->chain + skipped;
}

/* How far a path has been followed. */
struct descent {
    uint32_t measured, first;
    uint32_t cursor;      /* among the shim's own nodes, or OFF_TREE */
    uint32_t path;        /* likewise, among the paths of functions */
    unsigned shim_frames; /* just passed */
    bool is_shims, is_in_unwinder, is_in_unknown_call, follows_program;
    bool is_patched; /* the measured node was hooked at run time */
    bool has_jumped; /* the last frame was that node's, and was put back after a tail call */
};

static bool is_behind_wrapper(const struct descent *descent)
{
    return descent->shim_frames && descent->shim_frames <= PASSING_FRAMES + 1;
}

/* The shim has one node below a function for all its calls to itself. */
static uint32_t node_of_recursion(const struct joined_thread *thread, uint32_t caller)
{
    struct tree_frame wanted = thread->tree.nodes.frames[caller];
    wanted.parent = caller;
    return frame_tree_find(&thread->tree.nodes, wanted) ?: caller;
}

/* The measured node that the next frame is, or 0, or SEVERAL_NODES. */
static uint32_t node_of_frame(const struct joined_thread *thread, const struct descent *descent,
                              uint32_t place, uint32_t module, uint64_t function)
{
    const struct tree_frame *nodes = thread->tree.nodes.frames;
    bool is_called = is_behind_wrapper(descent);
    uint32_t found = is_called ? map_get(&thread->traits, CALL_FROM_FRAME, module, descent->cursor) : 0;
    if (found || !function)
        return found;
    if (descent->measured && place == descent->first + 1 + descent->shim_frames &&
        function == thread->functions[descent->measured] && module == nodes[descent->measured].module)
        return node_of_recursion(thread, descent->measured);
    found = map_get(&thread->measured, descent->cursor, module, function)
                ?: map_get(&thread->measured, descent->measured, module, function);
    if ((!found || found == SEVERAL_NODES) && descent->path != OFF_TREE)
        found = thread->pool_on[descent->path] ?: found;
    if (found == SEVERAL_NODES ? map_get(&thread->traits, COUNTED_FUNCTION, module, function)
                               : is_stale(thread, found))
        return 0;
    /* A call is known by its site, unless that is in a measured function. */
    bool is_call = found != SEVERAL_NODES ? nodes[found].kind == NODE_CALL
                                          : map_get(&thread->traits, WRAPPED_FUNCTION, module, function);
    return is_call && (!is_called || !descent->measured) ? 0 : found;
}

static void descend(struct joined_thread *thread, struct descent *descent, const struct tree_frame *frame,
                    uint32_t place)
{
    const struct module_facts *facts = facts_of(thread, frame);
    /* The shim loads an unwinder of its own, which the loader runs too. */
    descent->is_in_unwinder |= facts->is_unwinder && !descent->follows_program;
    descent->follows_program = frame->module >= FIRST_LOGGED_MODULE && !facts->is_runtime;
    if (facts->is_shim || descent->is_in_unwinder) {
        descent->shim_frames++;
        return;
    }
    uint32_t module = thread_module(thread, frame->module);
    bool is_called = is_behind_wrapper(descent);
    uint64_t function = (is_called && map_get(&thread->traits, CALLED_MODULE, module, 0)) ||
                                map_get(&thread->traits, HOOKED_MODULE, module, 0)
                            ? function_of_frame(thread, frame)
                            : 0;
    uint32_t path = descent->path;
    bool follows_path = thread->has_hooks && descent->path != OFF_TREE;
    descent->path =
        follows_path ? path_after(thread, descent->path, module, function ?: function_of_frame(thread, frame))
                     : OFF_TREE;
    /* Of the calls of a function that was demoted, only those that return to a thunk were measured. */
    bool is_only_counted = facts->is_patched && !descent->shim_frames && !descent->has_jumped &&
                           map_get(&thread->traits, COUNTED_FUNCTION, module, function);
    uint32_t found = is_only_counted ? 0 : node_of_frame(thread, descent, place, module, function);
    descent->has_jumped = false;
    if (found && found != SEVERAL_NODES) {
        map_add(&thread->seen, 0, module, function, 1);
        *descent = (struct descent){found,
                                    place,
                                    found,
                                    thread->path_of[found],
                                    .follows_program = !facts->is_runtime,
                                    .is_patched = facts->is_patched,
                                    .has_jumped = frame->address == function};
        return;
    }
    descent->is_in_unknown_call |=
        found || (is_called && map_get(&thread->traits, WRAPPED_FUNCTION, module, function));
    descent->is_shims =
        facts->is_runtime &&
        (descent->is_shims || descent->shim_frames > (descent->measured ? 0 : PASSING_FRAMES));
    descent->shim_frames = 0;
    /* A function that was put back after a tail call is on the shim's paths only where it was measured. */
    if (function && frame->address == function) {
        descent->path = path;
        return;
    }
    descent->cursor = frame_tree_find(&thread->tree.nodes, (struct tree_frame){descent->cursor, module,
                                                                               NODE_FRAME, frame->address})
                          ?: OFF_TREE;
}

static enum sample_home home_of(const struct joined_thread *thread, const struct descent *descent,
                                const struct placement *placement, const struct module_facts *leaf)
{
    const struct tree_frame *measured = &thread->tree.nodes.frames[descent->measured];
    if (descent->shim_frames || descent->is_shims)
        return HOME_SHIM;
    if (descent->is_in_unknown_call)
        return HOME_NONE;
    if (!descent->measured)
        return HOME_ROOT;
    if (thread->call_count)
        return HOME_CALLEE;
    if (measured->kind == NODE_CALL)
        return leaf->is_runtime || placement->module == measured->module ? HOME_PART : HOME_CALLEE;
    uint64_t function = thread->functions[descent->measured];
    if (placement->module == measured->module && placement->function == function)
        return HOME_PART;
    /* This follows the shim's choice of the ticks that get leaves. */
    bool is_set_apart = thread->has_counted ||
                        map_get(&thread->traits, LEAF_FUNCTION, placement->module, placement->function) ||
                        !(leaf->is_runtime || leaf->is_generated || leaf->is_patched ||
                          map_get(&thread->traits, HOOKED_MODULE, placement->module, 0));
    if (is_set_apart && !leaf->is_generated &&
        !map_get(&thread->traits, EXACT_FUNCTION, measured->module, function))
        return HOME_LEAF;
    return descent->is_patched || thread->has_counted ? HOME_CALLEE : HOME_PART;
}

uint32_t place_frame(struct joined_thread *thread, uint32_t frame)
{
    uint32_t known = map_get(&thread->placed, frame, 0, 0);
    if (known)
        return known - 1;
    size_t count;
    const struct tree_frame *chain = chain_of(thread, frame, &count);
    struct descent descent = {0};
    for (uint32_t place = 0; place < count; place++)
        descend(thread, &descent, &chain[place], place);

    struct placement *placement = APPEND(thread->placements, thread->placement_count);
    *placement = (struct placement){.frame = frame,
                                    .measured = descent.measured,
                                    .first = descent.first,
                                    .is_patched = descent.is_patched};
    if (count) {
        const struct tree_frame *leaf = &chain[count - 1];
        bool is_shim = descent.shim_frames || descent.is_shims;
        placement->module = is_shim ? 0 : thread_module(thread, leaf->module);
        placement->function = thread->has_hooks && !is_shim ? function_of_frame(thread, leaf) : 0;
        placement->home = home_of(thread, &descent, placement, facts_of(thread, leaf));
    }
    map_add(&thread->placed, frame, 0, 0, (uint32_t)thread->placement_count);
    return (uint32_t)thread->placement_count - 1;
}

/* The frames from the measured node's own on, as nodes, in run->chain. */
static struct tree_frame *nodes_of(struct joined_thread *thread, const struct placement *placement,
                                   size_t *count)
{
    size_t length;
    const struct tree_frame *chain = chain_of(thread, placement->frame, &length);
    struct tree_frame *nodes = thread->run->chain;
    *count = 0;
    for (size_t place = placement->first; place < length; place++) {
        struct tree_frame frame = chain[place];
        if (!facts_of(thread, &frame)->is_shim)
            nodes[(*count)++] = (struct tree_frame){
                0, thread_module(thread, frame.module),
                frame.module == MODULE_OF_STAND_INS ? NODE_MERGED : NODE_FRAME, frame.address};
    }
    return nodes;
}

struct tree_frame *frame_nodes(struct joined_thread *thread, uint32_t frame, size_t *count)
{
    return nodes_of(thread, &(struct placement){.frame = frame}, count);
}

uint32_t placement_node(struct joined_thread *thread, struct placement *placement)
{
    if (placement->node)
        return placement->node;
    size_t count;
    struct tree_frame *nodes = nodes_of(thread, placement, &count);
    if (count && nodes[count - 1].kind == NODE_FRAME) {
        if (count == 1 && !placement->measured) /* a leaf right under the root has unknown callers */
            nodes[count++] = nodes[0];
        nodes[count - 1].kind = placement->home == HOME_PART ? NODE_PART : NODE_SAMPLE;
    }
    return placement->node = joined_tree_path(&thread->tree, placement->measured, nodes, count);
}

uint32_t placement_callers(struct joined_thread *thread, const struct placement *placement, uint32_t parent)
{
    size_t count;
    const struct tree_frame *nodes = nodes_of(thread, placement, &count);
    size_t skipped =
        parent != placement->measured; /* the call site is another function's, or another node's */
    return count > skipped + 1 ? joined_tree_path(&thread->tree, parent, nodes + skipped, count - skipped - 1)
                               : parent;
}
