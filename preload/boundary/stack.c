#include "base/environment.h"
#include "boundary/boundary.h"
#include "measure/timeline.h"
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

enum { FIRST_FRAMES = 32 };

#define MAIN_STACK_LEAST (UINT64_C(128) << 20) /* the kernel keeps this much clear, whatever the limit */
#define MAIN_STACK_MOST (UINT64_C(64) << 30)

static struct frame *allocate_frames(size_t capacity)
{
    struct frame *frames = pool_allocate(capacity * sizeof *frames);
    if (frames)
        frames[capacity - 1].sp = NO_ROOM;
    return frames;
}

bool stack_empty(struct stack *stack)
{
    if (!stack->frames) {
        stack->frames = allocate_frames(FIRST_FRAMES);
        stack->capacity = FIRST_FRAMES;
    }
    if (stack->frames)
        stack->frames[0] = (struct frame){0};
    stack->parked_top = stack->frames;
    return stack->frames;
}

static struct frame *bottom_of(struct frame *frame)
{
    while (frame->key)
        frame--;
    return frame;
}

/* A hook that was interrupted while the array grew puts `top` back into the old one, so that is where to copy
 * from. */
static void grow(struct thread *thread, void *unused)
{
    struct stack *stack = thread->stacks.active;
    struct frame *bottom = bottom_of(thread->top);
    size_t used = (size_t)(thread->top - bottom) + 1;
    (void)unused;
    if (used + 1 >= stack->capacity) {
        struct frame *larger = allocate_frames(2 * stack->capacity);
        if (!larger)
            return;
        retire(thread, stack->frames, stack->capacity * sizeof *larger);
        stack->frames = larger;
        stack->capacity *= 2;
    }
    if (bottom != stack->frames)
        memcpy(stack->frames, bottom, used * sizeof *bottom);
    thread->top = stack->frames + used - 1;
}

bool stack_reserve(struct thread *thread)
{
    if (thread->top[1].sp == NO_ROOM)
        run_aside(thread, grow, NULL);
    return thread->top[1].sp != NO_ROOM;
}

void stack_pop(struct thread *thread)
{
    struct frame left = *thread->top;
    uint32_t node = thread->top[-1].node;
    thread->top--;
    thread->lane->current = node;
    if (!is_skipped(thread, left.key, left.node, node))
        timeline_step(thread, RECORD_EXIT, node);
    if (left.key & KEY_WATCHED)
        control_on_exit(thread, left.node);
}

/* Nodes belong to one thread's tree, so frames that come from another find theirs again. */
static void rebind(struct thread *thread, struct stack *stack)
{
    for (struct frame *frame = bottom_of(stack->parked_top) + 1; frame <= stack->parked_top; frame++) {
        frame->node = node_for_key(thread, frame[-1].node, frame->key & ~KEY_FLAGS);
        frame->key &= ~KEY_WATCHED;
    }
    stack_forget_links(stack->parked_top);
    stack->tree = thread->lane->id;
}

static void activate(struct thread *thread, struct stack *stack)
{
    struct stacks *stacks = &thread->stacks;
    if (stack == stacks->active && stack->owner == thread)
        return;
    if (stacks->active->owner == thread) {
        stacks->active->parked_top = thread->top;
        stacks->active->edge_epoch = thread->edges.epoch;
    }
    if (stack->tree != thread->lane->id)
        rebind(thread, stack);
    else if (stack->edge_epoch != thread->edges.epoch)
        stack_forget_links(stack->parked_top);
    stack->owner = thread;
    stacks->active = stack;
    thread->top = stack->parked_top;
    thread->lane->current = thread->top->node;
    timeline_step(thread, RECORD_MOVE, thread->top->node);
}

void stack_leave_all(struct thread *thread)
{
    activate(thread, &thread->stacks.own);
    while (thread->top->key)
        stack_pop(thread);
}

static struct range range_of(const struct stack *stack)
{
    return (struct range){stack->low, stack->high};
}

struct range stack_locate(struct thread *thread, uintptr_t sp, bool after_switch)
{
    struct stacks *stacks = &thread->stacks;
    bool elsewhere =
        after_switch || !range_has(range_of(stacks->active), sp) || stacks->active->owner != thread;
    if (elsewhere || (thread->top->key && thread->top->sp < sp) || range_has(stacks->alternate, sp) ||
        range_has(stacks->alternate, thread->top->sp)) {
        stack_t alternate = {0};
        SYS(sigaltstack, NULL, &alternate);
        stacks->alternate =
            (struct range){(uintptr_t)alternate.ss_sp, (uintptr_t)alternate.ss_sp + alternate.ss_size};
        if (range_has(stacks->alternate, sp))
            return stacks->alternate;
        while (thread->top->key && range_has(stacks->alternate, thread->top->sp))
            stack_pop(thread);
    }
    if (elsewhere) {
        bool on_own = range_has(range_of(&stacks->own), sp);
        struct stack *found = coroutine_at(thread, sp, !on_own);
        activate(thread, found ? found : &stacks->own);
    }
    return range_of(stacks->active);
}

bool stack_drop_below(struct thread *thread, struct range range, uintptr_t sp)
{
    const struct frame *before = thread->top;
    while (thread->top->key && thread->top->sp < sp && range_has(range, thread->top->sp))
        stack_pop(thread);
    return thread->top != before;
}

void stack_return_to_catcher(struct thread *thread)
{
    const struct frame *frame = thread->top;
    while (frame->key && !(frame->key & KEY_CATCHES) && frame[-1].sp == frame->sp)
        frame--;
    while (frame->key & KEY_CATCHES && thread->top > frame)
        stack_pop(thread);
}

/* glibc keeps a thread's descriptor at the top of its stack. */
static struct range own_range(const struct thread *thread, size_t stack_size)
{
    uint64_t limit = least(resource_limit(RLIMIT_STACK), MAIN_STACK_MOST);
    if (thread->tid == process.pid && !process.was_forked)
        return (struct range){(uintptr_t)__libc_stack_end - most(limit, MAIN_STACK_LEAST),
                              (uintptr_t)__libc_stack_end};
    uintptr_t high = (uintptr_t)pthread_self();
    return (struct range){excess(high, stack_size ? stack_size : least(limit, MAIN_STACK_LEAST)), high};
}

bool stacks_start(struct thread *thread, size_t stack_size, struct thread *forked_from)
{
    struct stacks *stacks = &thread->stacks;
    if (forked_from) {
        struct stack *was_active = forked_from->stacks.active;
        was_active->parked_top = forked_from->top;
        *stacks = forked_from->stacks;
        stacks->active = was_active == &forked_from->stacks.own ? &stacks->own : was_active;
        rebind(thread, stacks->active);
    } else {
        struct range range = own_range(thread, stack_size);
        if (!stack_empty(&stacks->own))
            return false;
        stacks->own.low = range.low;
        stacks->own.high = range.high;
        stacks->own.tree = thread->lane->id;
        stacks->active = &stacks->own;
        stacks->alternate = (struct range){0};
    }
    stacks->active->owner = thread;
    thread->top = stacks->active->parked_top;
    thread->lane->current = thread->top->node;
    return true;
}
