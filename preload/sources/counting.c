/* Compilers' hooks with PMCB_TINY=count. A function that is only counted gets no frame and is no boundary. */
#include "boundary/ladder.h"
#include "boundary/tail_calls.h"
#include "sources/hooks.h"
#include "sources/reviews.h"

enum { MEASURED_CALL_NS = 24, UNPREDICTED_CALL_NS = 80 };

_Static_assert(offsetof(struct thread, top) == THREAD_TOP &&
                   offsetof(struct thread, tiers.in_use) == THREAD_COUNTED_SLOTS &&
                   offsetof(struct thread, tiers.exits.countdown) == THREAD_EXITS_UNTIL_REVIEW &&
                   offsetof(struct frame, sp) == FRAME_SP &&
                   (COUNTED_SLOTS - 1) * sizeof(struct counted_slot) == COUNTED_SLOT_MASK,
               "assembly relies on these");

static ALWAYS_INLINE const struct counted_slot *slot_in_use(const struct thread *thread, uintptr_t function)
{
    return &(*(const struct counted_slot *const *)&thread->tiers.in_use)[slot_number(function)];
}

static OUT_OF_LINE bool demote(uintptr_t function, uintptr_t sp)
{
    struct thread *thread = boundary_begin(ON_REQUEST, sp);
    if (!thread)
        return false;
    struct target target = function_target(thread, function);
    bool is_named = target.rule.exact || target.rule.triggers;
    uint64_t *calls = is_named           ? NULL
                      : target.rule.skip ? &thread->edges.uncounted
                                         : tiers_counter(thread, target.module, target.address);
    if (calls && thread->tiers.tables) {
        struct counted_slot *slot = &thread->tiers.tables->compiled[slot_number(function)];
        slot->function = 0;
        compiler_barrier();
        slot->calls = calls;
        compiler_barrier();
        slot->function = function;
    }
    if (calls)
        *calls += thread->control.is_toggled_on;
    else
        debts[slot_number(function)] = 1;
    boundary_end(thread);
    return calls;
}

static OUT_OF_LINE void enter_measured(uintptr_t function, uintptr_t call_site, uintptr_t sp, uintptr_t ip)
{
    struct thread *thread = thread_get();
    uintptr_t holder = thread ? tiers_holder(thread, function) : 0;
    if (!thread || (holder == function && !thread->control.is_toggled_on))
        return;
    if (!holder && tiers_charge(thread, slot_number(function), MEASURED_CALL_NS) && demote(function, sp))
        return;
    if (claim_slot(thread, slot_number(function)) == function && demote(function, sp))
        return;
    struct place at = current_place();
    bool was_due = is_due(at);
    if (!was_due && enter_predicted(at, function, frame_of((struct entry){function, call_site, sp, ip, 0})))
        return;
    uint32_t edges = thread->edges.count;
    uint64_t before = holder ? 0 : at.lane->shim_cpu;
    if (function != ip || !late_enter_by_jump(ip, sp))
        (was_due ? enter_when_due : enter_unpredicted)(function, call_site, sp, ip);
    if (!holder && thread->edges.count != edges)
        tiers_charge_new(thread, slot_number(function), excess(at.lane->shim_cpu, before));
    else if (!holder && !was_due)
        tiers_charge(thread, slot_number(function), UNPREDICTED_CALL_NS);
}

HOT COUNTING void counting_enter(void *function, void *call_site)
{
    struct thread *thread = this_thread;
    const struct counted_slot *slot = slot_in_use(thread, (uintptr_t)function);
    if (unlikely(slot->function != (uintptr_t)function)) {
        enter_measured((uintptr_t)function, (uintptr_t)call_site, CALLER_SP(), CALLER_IP());
        return;
    }
    ++*slot->calls;
    if (unlikely(--thread->tiers.entries.countdown < 0))
        shorten_entry(CALLER_IP());
}

/*
 * A call that began before its function was demoted still has a frame. The counted calls inside it lie
 * deeper in the stack, or at its own place if they end by jumping to the hook.
 */
static OUT_OF_LINE void exit_measured(uintptr_t function, uintptr_t call_site, uintptr_t sp, uintptr_t ip)
{
    const struct thread *thread = this_thread;
    const struct frame *top = thread->top;
    if (tiers_holder(thread, function) == function &&
        ((top->key & ~KEY_FLAGS) != function || sp < top->sp || (sp == top->sp && ip == call_site)))
        return;
    if (function <= BY_LIBRARY_FRAME)
        __builtin_unreachable();
    if (!exit_fast(function, sp))
        exit_when_due(function, sp);
}

HOT COUNTING void counting_exit(void *function, void *call_site)
{
    struct thread *thread = this_thread;
    uintptr_t key = (uintptr_t)function;
    if (unlikely(slot_in_use(thread, key)->function != key) ||
        unlikely((uint32_t)thread->top->key == (uint32_t)key))
        exit_measured(key, (uintptr_t)call_site, CALLER_SP(), CALLER_IP());
    else if (unlikely(--thread->tiers.exits.countdown < 0))
        retire_exit(CALLER_IP(), key);
}

#ifdef __x86_64__
/* The late hooks themselves are in x86_64.S. */
void late_enter_measured(uintptr_t ip, uintptr_t sp);
void late_exit_measured(uintptr_t sp);
void late_exit_reviewed(uintptr_t ip);

void late_enter_measured(uintptr_t ip, uintptr_t sp)
{
    enter_measured(ip, *(uintptr_t *)sp, sp, ip);
}

void late_exit_measured(uintptr_t sp)
{
    if (!is_return(((const uintptr_t *)sp)[-1])) {
        late_jump(sp);
        return;
    }
    exit_by_frame(BY_FRAME, sp);
    end_tail_callers(sp);
}

void late_exit_reviewed(uintptr_t ip)
{
    retire_exit(ip, 0);
}
#endif
