/* Jumps skip exit hooks. Those that go through a library call say where they will land. */
#include "boundary/stack.h"
#include "image/exceptions.h"
#include <setjmp.h>

static uintptr_t stored_sp(const void *buffer)
{
    return undo_pointer_rotation(((const uintptr_t *)buffer)[JUMP_BUFFER_SP]);
}

/* Found by storing a stack pointer that we know. */
static OUT_OF_LINE uintptr_t find_pointer_guard(void)
{
    jmp_buf buffer;
    _setjmp(buffer);
    return stored_sp(buffer) ^ stack_pointer();
}

static uintptr_t pointer_guard;

static void learn_pointer_guard(struct thread *thread, void *unused)
{
    (void)thread, (void)unused;
    pointer_guard = find_pointer_guard();
}

uintptr_t longjmp_destination(struct thread *thread, const void *buffer)
{
    if (!pointer_guard)
        run_aside(thread, learn_pointer_guard, NULL);
    return stored_sp(buffer) ^ pointer_guard;
}

static bool is_inlined_at(const struct frame *frame, uintptr_t sp)
{
    /* After alloca the function's own frame lies higher, and only its return address is the same. */
    return frame->key && frame->sp == sp && frame[-1].key && frame[-1].call_site == frame->call_site &&
           (frame[-1].sp == sp || (frame[-1].key ^ frame->key) & ~KEY_FLAGS);
}

static void land(struct thread *thread, uintptr_t from, uintptr_t to, bool may_switch)
{
    if (thread->stacks.active == &thread->stacks.own)
        thread->stacks.left_own_at = from;
    stack_drop_below(thread, stack_locate(thread, to, may_switch), to);
}

void stack_on_longjmp(struct thread *thread, uintptr_t from, uintptr_t to)
{
    land(thread, from, to, false);
    /* A function that calls setjmp is never inlined itself. */
    while (is_inlined_at(thread->top, to))
        stack_pop(thread);
}

void stack_on_context_switch(struct thread *thread, uintptr_t from, const void *context)
{
    land(thread, from, context_sp(context), true);
}

/* clang calls no exit hooks while it unwinds, not even for functions inlined into the catcher. */
void stack_on_catch(struct thread *thread, const void *exception, uintptr_t ip, uintptr_t sp)
{
    stack_drop_below(thread, stack_locate(thread, sp, false), sp);
    while (is_inlined_at(thread->top, sp)) {
        uintptr_t entry = ip + (uintptr_t)(int32_t)(thread->top->entry - (uint32_t)ip);
        if (!exception_was_caught_around(thread, exception, entry))
            break;
        stack_pop(thread);
    }
}

void stack_on_thread_exit(struct thread *thread)
{
    const struct frame *catcher = thread->top;
    while (catcher->key && !(catcher->key & KEY_CATCHES))
        catcher--;
    while (catcher->key && thread->top > catcher)
        stack_pop(thread);
}
