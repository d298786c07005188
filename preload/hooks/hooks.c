/* The hooks that compilers call. This is the hot path. */
#include "arch/arch.h"
#include "hooks/boundary.h"
#include "hooks/lean_path.h"

#define HOT __attribute__((aligned(64)))

static ALWAYS_INLINE struct frame frame_of(uintptr_t function, uintptr_t call_site, uintptr_t sp,
                                           uintptr_t ip)
{
    return (struct frame){.key = function, .sp = sp, .call_site = (uint32_t)call_site, .entry = (uint32_t)ip};
}

static OUT_OF_LINE void enter_slowly(uintptr_t function, uintptr_t call_site, uintptr_t sp, uintptr_t ip,
                                     uintptr_t cfa, uint64_t cycles)
{
    struct place at = current_place();
    cycles = cycles ?: read_clock_if_wanted(at.thread);
    struct step_in step, over_gap;
    if (!at.thread->alive) {
        function_entered(function, call_site, sp, ip, cfa);
        return;
    }
    if (!find_edge(at.thread, at.top, function, sp, &step)) {
        if (!at.thread->tree.has_gaps ||
            !find_entry_edge(at.thread, &(struct entry){function, call_site, sp, ip, cfa}, &over_gap)) {
            function_entered(function, call_site, sp, ip, cfa);
            return;
        }
        step = over_gap;
    }
    if (!enter_lightly(at, step, frame_of(function, call_site, sp, ip), cycles))
        function_entered(function, call_site, sp, ip, cfa);
}

static OUT_OF_LINE void enter_when_due(uintptr_t function, uintptr_t call_site, uintptr_t sp, uintptr_t ip)
{
    struct place at = current_place();
    struct step_in step;
    uint64_t cycles;
    if (!is_lean_by_cycles(at.thread, &cycles) || !predict_edge(at.thread, at.top, function, sp, &step) ||
        !enter_leanly(at, step, frame_of(function, call_site, sp, ip), cycles))
        enter_slowly(function, call_site, sp, ip, 0, cycles);
}

static OUT_OF_LINE void enter_unforeseen(uintptr_t function, uintptr_t call_site, uintptr_t sp, uintptr_t ip)
{
    struct place at = current_place();
    struct step_in step;
    if (look_up_edge(at.thread, at.top, function, sp, &step))
        follow_edge(at, step, frame_of(function, call_site, sp, ip));
    else
        enter_slowly(function, call_site, sp, ip, 0, 0);
}

static OUT_OF_LINE void exit_slowly(uintptr_t function, uintptr_t sp, uint64_t cycles)
{
    struct place at = current_place();
    cycles = cycles ?: read_clock_if_wanted(at.thread);
    if (!at.thread->alive || at.top->key != function || !exit_lightly(at, cycles))
        function_exited(function, sp);
}

static OUT_OF_LINE void exit_when_due(uintptr_t function, uintptr_t sp)
{
    struct place at = current_place();
    uint64_t cycles;
    if (!is_lean_by_cycles(at.thread, &cycles) || at.top->key != function || !exit_leanly(at, cycles))
        exit_slowly(function, sp, cycles);
}

HOT void hook_enter(void *function, void *call_site)
{
    struct place at = current_place();
    struct step_in step;
    if (is_due(at))
        enter_when_due((uintptr_t)function, (uintptr_t)call_site, CALLER_SP(), CALLER_IP());
    else if (!predict_edge(at.thread, at.top, (uintptr_t)function, CALLER_SP(), &step))
        enter_unforeseen((uintptr_t)function, (uintptr_t)call_site, CALLER_SP(), CALLER_IP());
    else
        follow_edge(at, step, frame_of((uintptr_t)function, (uintptr_t)call_site, CALLER_SP(), CALLER_IP()));
}

HOT void hook_exit(void *function, void *call_site)
{
    struct place at = current_place();
    (void)call_site;
    if (is_due(at) || unlikely(at.top->key != (uintptr_t)function))
        exit_when_due((uintptr_t)function, CALLER_SP());
    else
        pop_frame(at);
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
void late_enter_slowly(uintptr_t ip, uintptr_t sp);
void late_exit_slowly(uintptr_t sp);

/* clang would restore the saved registers over that call's arguments. */
#define no_tail_call() compiler_barrier()

void late_enter_slowly(uintptr_t ip, uintptr_t sp)
{
    enter_slowly(ip, *(uintptr_t *)sp, sp, ip, sp + sizeof sp, 0);
}

static ALWAYS_INLINE bool is_plain_frame_at(const struct frame *top, uintptr_t sp)
{
    return top->sp == sp && !(top->key & KEY_FLAGS);
}

void late_exit_slowly(uintptr_t sp)
{
    struct place at = current_place();
    uint64_t cycles = read_clock_if_wanted(at.thread);
    if (!at.thread->alive || !is_plain_frame_at(at.top, sp) || !exit_lightly(at, cycles))
        function_exited(0, sp);
}

EXPORTED HOT __attribute__((no_caller_saved_registers)) void __fentry__(void)
{
    struct place at = current_place();
    uintptr_t ip = CALLER_IP(), sp = CALLER_SP();
    struct step_in step;
    if (is_due(at) || !predict_edge(at.thread, at.top, ip, sp, &step))
        late_enter_keeping(ip, sp);
    else
        follow_edge(at, step, frame_of(ip, 0, sp, 0));
    no_tail_call();
}

EXPORTED HOT __attribute__((no_caller_saved_registers)) void pmcb_return(void)
{
    struct place at = current_place();
    if (is_due(at) || unlikely(!is_plain_frame_at(at.top, CALLER_SP())))
        late_exit_keeping(CALLER_SP());
    else
        pop_frame(at);
    no_tail_call();
}
#endif
