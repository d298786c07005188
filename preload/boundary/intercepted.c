/* The entry or exit of an intercepted call, when the cached edge or the top frame is not the answer. */
#include "boundary/boundary.h"
#include "boundary/chains.h"
#include "boundary/fast_path.h"
#include "boundary/tail_calls.h"

uint32_t site_node(struct thread *thread, uint32_t parent, const struct site *site)
{
    size_t length = 0;
    while (((const volatile char *)site->name)[length]) /* strlen() would clobber vector arguments */
        length++;
    return tree_child(thread, parent,
                      &(struct target){.kind = NODE_CALL,
                                       .module = site->definer,
                                       .text = site->name,
                                       .text_hash = site->name_hash,
                                       .text_length = length,
                                       .rule = site->rule});
}

static void enter_by_tail_call(struct thread *thread, struct frame frame, uintptr_t cfa)
{
    for (size_t length = circle_length(thread->top, frame.key, cfa); length; length--)
        stack_pop(thread);
    uintptr_t key = tail_edge_key(thread->top, frame.key, cfa);
    struct step_in step;
    if (key && find_edge(thread, thread->top, key, frame.sp, &step)) {
        enter_by_edge(thread, frame, step);
        return;
    }
    frame.node = node_for_key(thread, thread->top->node, frame.key);
    enter_node(thread, frame, key);
}

void intercepted_enter(struct thread *thread, const struct entry *entry)
{
    struct frame frame = {.key = entry->function, .sp = entry->sp};
    struct step_in step;
    if (is_thunk(entry->call_site)) {
        enter_by_tail_call(thread, frame, entry->cfa);
        return;
    }
    uintptr_t fp = saved_fp(entry->cfa);
    uintptr_t key =
        exact_chain_key(thread, entry->function, entry->call_site, entry->cfa, fp, active_range(thread));
    if (key && find_edge(thread, thread->top, key, frame.sp, &step)) {
        enter_by_edge(thread, frame, step);
        return;
    }
    struct range stack = stack_locate(thread, entry->cfa, false);
    if (stack_drop_below(thread, stack, entry->cfa))
        stack_return_to_catcher(thread);
    frame.node = remembered_chain_node(thread, frame.key, entry->call_site, entry->cfa, stack);
    enter_node(thread, frame,
               exact_chain_key(thread, entry->function, entry->call_site, entry->cfa, fp, stack));
}

void intercepted_exit(struct thread *thread, uintptr_t cfa)
{
    /* In a handler on an alternate stack, frames that lie lower may still be alive. */
    bool is_on_top = ends_at(thread->top, cfa) && range_has(active_range(thread), cfa);
    stack_drop_below(
        thread, is_on_top ? (struct range){cfa - CALL_DEPTH, cfa} : stack_locate(thread, cfa, false), cfa);
}
