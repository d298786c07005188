/* The hooks that compilers call. This is the hot path. */
#include "sources/hooks.h"
#include "boundary/ladder.h"

#define HOT __attribute__((aligned(64)))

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

EXPORTED void __cyg_profile_func_enter(void *, void *) __attribute__((alias("hook_enter")));
EXPORTED void __cyg_profile_func_exit(void *, void *) __attribute__((alias("hook_exit")));

#ifdef __x86_64__
/*
 * gcc's late hooks are a function's first and last instruction, so `sp` is at its return address and
 * all its registers are live. They are not told the function: their own return address lies in it.
 */
#define KEEPS_REGISTERS __attribute__((no_caller_saved_registers, visibility("hidden")))

KEEPS_REGISTERS void late_enter_keeping(uintptr_t ip, uintptr_t sp);
KEEPS_REGISTERS void late_exit_keeping(uintptr_t sp);
void late_enter(uintptr_t ip, uintptr_t sp);
void late_exit(uintptr_t sp);

void late_enter(uintptr_t ip, uintptr_t sp)
{
    enter_by_next_rung(ip, *(uintptr_t *)sp, sp, ip);
}

void late_exit(uintptr_t sp)
{
    exit_when_due(BY_FRAME, sp);
}

/* clang would restore the saved registers over that call's arguments. */
#define no_tail_call() compiler_barrier()

EXPORTED HOT __attribute__((no_caller_saved_registers)) void __fentry__(void)
{
    struct place at = current_place();
    uintptr_t ip = CALLER_IP(), sp = CALLER_SP();
    if (is_due(at) || !enter_predicted(at, ip, (struct frame){.key = ip, .sp = sp}))
        late_enter_keeping(ip, sp);
    no_tail_call();
}

EXPORTED HOT __attribute__((no_caller_saved_registers)) void pmcb_return(void)
{
    if (!exit_fast(BY_FRAME, CALLER_SP()))
        late_exit_keeping(CALLER_SP());
    no_tail_call();
}
#endif
