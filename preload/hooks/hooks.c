/* The hooks that compilers call. This is the hot path. */
#include "arch/arch.h"
#include "hooks/boundary.h"
#include "hooks/fast_path.h"

static ALWAYS_INLINE struct frame frame_of(uintptr_t function, uintptr_t call_site, uintptr_t sp,
                                           uintptr_t ip)
{
    return (struct frame){.key = function, .sp = sp, .call_site = (uint32_t)call_site, .entry = (uint32_t)ip};
}

static __attribute__((noinline)) void enter_slowly(uintptr_t function, uintptr_t call_site, uintptr_t sp,
                                                   uintptr_t ip, uintptr_t cfa)
{
    struct thread *thread = this_thread;
    struct frame *top = thread->top;
    struct edge edge;
    if (thread->alive &&
        (find_either_edge(thread, top, function, sp, &edge) ||
         (thread->tree.has_gaps &&
          find_edge_over_gap(thread, &(struct entry){function, call_site, sp, ip, cfa}, &edge))) &&
        enter_lightly(thread, top, &edge, frame_of(function, call_site, sp, ip)))
        return;
    function_entered(function, call_site, sp, ip, cfa);
}

static ALWAYS_INLINE void enter(uintptr_t function, uintptr_t call_site, uintptr_t sp, uintptr_t ip,
                                uintptr_t cfa)
{
    struct thread *thread = this_thread;
    struct frame *top = thread->top;
    struct edge edge;
    if (is_due(thread) || !find_edge(thread, top, function, sp, 0, &edge))
        enter_slowly(function, call_site, sp, ip, cfa);
    else
        follow_edge(thread, top, &edge, frame_of(function, call_site, sp, ip));
}

static __attribute__((noinline)) void exit_slowly(uintptr_t function, uintptr_t sp)
{
    struct thread *thread = this_thread;
    if (!thread->alive || thread->top->key != function || !exit_lightly(thread, thread->top))
        function_exited(function, sp);
}

__attribute__((aligned(64))) void hook_enter(void *function, void *call_site)
{
    enter((uintptr_t)function, (uintptr_t)call_site, CALLER_SP(), CALLER_IP(), 0);
}

__attribute__((aligned(64))) void hook_exit(void *function, void *call_site)
{
    struct thread *thread = this_thread;
    struct frame *top = thread->top;
    (void)call_site;
    if (is_due(thread) || unlikely(top->key != (uintptr_t)function))
        exit_slowly((uintptr_t)function, CALLER_SP());
    else
        pop_frame(thread, top);
}

EXPORTED void __cyg_profile_func_enter(void *, void *) __attribute__((alias("hook_enter")));
EXPORTED void __cyg_profile_func_exit(void *, void *) __attribute__((alias("hook_exit")));

#ifdef __x86_64__
/* gcc's late hooks run with `sp` at the function's return address, and name no function: `ip` is in it. */
void fentry_enter(uintptr_t ip, uintptr_t sp)
{
    enter(ip, *(uintptr_t *)sp, sp, ip, sp + sizeof sp);
}

void fentry_exit(uintptr_t ip, uintptr_t sp)
{
    struct thread *thread = this_thread;
    struct frame *top = thread->top;
    (void)ip;
    thread->countdown--;
    if (!thread->alive || top->sp != sp || top->key & KEY_FLAGS || !exit_lightly(thread, top))
        function_exited(0, sp);
}
#endif
