/* The hooks that compilers call. This is the hot path. */
#include "sources/hooks.h"
#include "boundary/ladder.h"
#include "boundary/tail_calls.h"

HOT void hook_enter(void *function, void *call_site)
{
    struct place at = current_place();
    uintptr_t key = (uintptr_t)function, from = (uintptr_t)call_site;
    if (is_due(at))
        enter_when_due(key, from, CALLER_SP(), CALLER_IP());
    else if (!enter_predicted(at, key, frame_of((struct entry){key, from, CALLER_SP(), CALLER_IP(), 0})))
        enter_unpredicted(key, from, CALLER_SP(), CALLER_IP());
}

HOT void hook_exit(void *function, void *call_site)
{
    (void)call_site;
    if ((uintptr_t)function <= BY_LIBRARY_FRAME)
        __builtin_unreachable();
    if (!exit_fast((uintptr_t)function, CALLER_SP()))
        exit_when_due((uintptr_t)function, CALLER_SP());
}

#ifdef __x86_64__
/*
 * gcc's late hooks are a function's first and last instruction, so `sp` is at its return address and
 * all its registers are live. They are not told the function: their own return address lies in it.
 */
KEEPS_REGISTERS void late_enter_keeping(uintptr_t ip, uintptr_t sp);
KEEPS_REGISTERS void late_exit_keeping(uintptr_t sp);
KEEPS_REGISTERS void late_jump_keeping(uintptr_t sp);
KEEPS_REGISTERS void thunk_returned_keeping(uintptr_t cfa);
void late_enter(uintptr_t ip, uintptr_t sp);
void late_exit(uintptr_t sp);

void late_enter(uintptr_t ip, uintptr_t sp)
{
    if (!late_enter_by_jump(ip, sp))
        enter_by_next_rung(ip, *(uintptr_t *)sp, sp, ip);
}

void late_exit(uintptr_t sp)
{
    exit_when_due(BY_FRAME, sp);
    end_tail_callers(sp);
}

/* clang would restore the saved registers over that call's arguments. */
#define no_tail_call() compiler_barrier()

HOT KEEPS_REGISTERS void late_hook_enter(void)
{
    struct place at = current_place();
    uintptr_t ip = CALLER_IP(), sp = CALLER_SP();
    if (is_due(at) || !enter_predicted(at, ip, (struct frame){.key = ip, .sp = sp}))
        late_enter_keeping(ip, sp);
    no_tail_call();
}

HOT KEEPS_REGISTERS void late_hook_exit(void)
{
    uintptr_t sp = CALLER_SP();
    if (unlikely(!is_return(CALLER_IP())))
        late_jump_keeping(sp);
    else if (!exit_fast(BY_FRAME, sp))
        late_exit_keeping(sp);
    else if (unlikely(has_jumped(this_thread->top, sp)))
        thunk_returned_keeping(sp + sizeof sp);
    no_tail_call();
}
#endif
