/* The entry or exit of an instrumented function, when the cached edge or the top frame is not the answer. */
#include "boundary/boundary.h"
#include "boundary/chains.h"
#include "boundary/fast_path.h"
#include "boundary/tail_calls.h"
#include "image/modules.h"

struct target function_target(struct thread *thread, uintptr_t function)
{
    function = function_behind_stub(wrapped_function(function));
    if (!module_at(function))
        modules_rescan(thread);
    const struct module *module = module_at(function);
    return (struct target){
        .kind = NODE_FUNCTION, .module = module, .address = function, .rule = rule_at(module, function)};
}

static uint32_t function_node(struct thread *thread, uint32_t parent, const struct target *target)
{
    uint32_t node = tree_child(thread, parent, target);
    if (target->rule.exact && node != ROOT && !thread->tree.branches[node].span) {
        uint32_t span = tree_child(
            thread, ROOT,
            &(struct target){.kind = NODE_EXACT, .module = target->module, .address = target->address});
        thread->tree.branches[node].span = span;
    }
    return node;
}

uint32_t node_for_key(struct thread *thread, uint32_t parent, uintptr_t key)
{
    if (is_site(key))
        return site_node(thread, parent, (const struct site *)key);
    struct target target = function_target(thread, key);
    return target.rule.skip ? parent : function_node(thread, parent, &target);
}

/* An inlined function passes its host's return address as its own. */
static bool shares_frame(const struct frame *frame, const struct entry *entry)
{
    return frame->key && frame->call_site == (uint32_t)entry->call_site && frame->sp >= entry->sp &&
           !entry->cfa;
}

static uintptr_t find_cfa(struct thread *thread, const struct entry *entry, struct range stack)
{
    if (entry->cfa)
        return entry->cfa;
#ifdef __x86_64__
    uintptr_t above = thread->top->sp;
    if (above > entry->sp && range_has(stack, above) && ((const uintptr_t *)above)[-1] == entry->call_site)
        return above;
#endif
    return frame_cfa(thread, entry->ip, entry->sp, entry->call_site, stack);
}

/*
 * Ends the calls that were jumped out of: those that lie below the new call's return address.
 * Returns the new call's CFA if there may be uninstrumented frames between it and the top one, else 0.
 */
static uintptr_t settle_stack(struct thread *thread, const struct entry *entry, struct range stack)
{
    const struct frame *top = thread->top;
    if ((top->sp == entry->sp && shares_frame(top, entry)) || is_shim_code(entry->call_site))
        return 0;
    uintptr_t cfa = find_cfa(thread, entry, stack), dead_below = cfa ? cfa : entry->sp;
    while (thread->top->key && thread->top->sp < dead_below && range_has(stack, thread->top->sp) &&
           !shares_frame(thread->top, entry))
        stack_pop(thread);
    if (thread->top != top)
        stack_return_to_catcher(thread);
    if (thread->top->sp == cfa || (thread->top->sp < cfa && shares_frame(thread->top, entry)))
        return 0;
    /* Callbacks from the C library are too common to unwind, and its frames say little. */
    const struct module *caller = module_at(entry->call_site);
    return caller && !caller->is_runtime ? cfa : 0;
}

static uintptr_t key_of_chain(struct thread *thread, const struct entry *entry)
{
    struct range stack = active_range(thread);
    uintptr_t cfa = entry->cfa ? entry->cfa : known_frame_cfa(entry->ip, entry->sp, entry->call_site, stack);
    return cfa ? chain_key(thread, entry->function, entry->call_site, cfa, stack) : 0;
}

static bool is_tail_call(const struct thread *thread, const struct entry *entry)
{
    return entry->cfa && is_thunk(entry->call_site) && function_ends_at(thread->top, entry->cfa);
}

uintptr_t function_edge_key(struct thread *thread, const struct entry *entry)
{
    struct step_in step;
    if (is_tail_call(thread, entry))
        return tail_edge_key(thread->top, entry->function, entry->cfa);
    bool is_direct = !thread->tree.has_unhooked_callers ||
                     find_edge(thread, thread->top, entry->function, entry->sp, &step);
    return is_direct ? entry->function : key_of_chain(thread, entry);
}

/* A wrapped call of an instrumented function is one call, not two. */
static bool is_already_counted(const struct thread *thread, const struct entry *entry)
{
    uintptr_t key = thread->top->key & ~KEY_FLAGS;
    return is_thunk(entry->call_site) && is_site(key) &&
           wrapped_function(entry->function) - ((const struct site *)key)->target < 16;
}

void function_enter(struct thread *thread, const struct entry *entry)
{
    struct frame frame = frame_of(*entry);
    struct step_in step;
    uintptr_t key = function_edge_key(thread, entry);
    if (key && find_edge(thread, thread->top, key, entry->sp, &step)) {
        enter_by_edge(thread, frame, step);
        return;
    }
    struct range stack = stack_locate(
        thread, is_thunk(entry->call_site) ? least(entry->sp, thread->top->sp) : entry->sp, false);
    uintptr_t cfa = settle_stack(thread, entry, stack);
    key = is_tail_call(thread, entry) ? tail_edge_key(thread->top, entry->function, entry->cfa)
                                      : entry->function;
    struct target target = function_target(thread, entry->function);
    uint32_t caller = thread->top->node,
             parent = cfa && !target.rule.skip ? chain_node(thread, entry->call_site, cfa, stack) : caller;
    if (parent != caller) {
        thread->tree.has_unhooked_callers = true;
        key = chain_key(thread, entry->function, entry->call_site, cfa, stack);
    }
    frame.node = target.rule.skip || is_already_counted(thread, entry)
                     ? caller
                     : function_node(thread, parent, &target);
    /* What must be read at every call gets no edge, so other functions pay nothing for it. */
    bool needs_reading = target.rule.exact || target.rule.triggers || thread->tree.branches[caller].is_exact;
    enter_node(thread, frame, needs_reading ? 0 : key);
}

static bool is_exiting(const struct frame *frame, uintptr_t function, uintptr_t sp)
{
    return function ? (frame->key & ~KEY_FLAGS) == function : frame->sp == sp;
}

/* Frames above the function's own were jumped out of. If it has none, its entry was never seen. */
void function_exit(struct thread *thread, uintptr_t function, uintptr_t sp)
{
    if (!is_exiting(thread->top, function, sp) || !range_has(active_range(thread), sp))
        stack_locate(thread, sp, false);
    const struct frame *frame = thread->top;
    while (frame->key && !is_exiting(frame, function, sp))
        frame--;
    if (!frame->key)
        stack_drop_below(thread, active_range(thread), sp);
    while (frame->key && thread->top >= frame)
        stack_pop(thread);
}
