/* A call of a function that is hooked at run time, and that its stub has not simply counted. */
#include "boundary/chains.h"
#include "boundary/ladder.h"
#include "boundary/tail_calls.h"
#include "boundary/thunks.h"
#include "control/tiers.h"
#include "sources/patched/patched.h"

enum { MEASURED_CALL_NS = 80 };

struct patched_call {
    const struct module *module;
    const struct plan_function *function;
    uint32_t number;
    uintptr_t address, ip, cfa;
    bool is_named;
};

static ALWAYS_INLINE struct patched_call describe(uint32_t number, uintptr_t ip, uintptr_t cfa)
{
    const struct module *module = all_modules;
    while (!module->stubs ||
           number - module->stubs->first_number >= module->stubs->plan.header->function_count)
        module = module->next;
    uint32_t index = number - module->stubs->first_number;
    const struct plan_function *function = &module->stubs->plan.functions[index];
    return (struct patched_call){module,
                                 function,
                                 number,
                                 module->bias + function->start,
                                 ip,
                                 cfa,
                                 module->stubs->verdicts[index] == HOOKED_BY_NAME};
}

static void explain_unmeasured(struct thread *thread, void *argument)
{
    const struct patched_call *call = argument;
    (void)thread;
    notice("calls of a named function in %.200s were counted, but neither timed nor taken as triggers: %s",
           call->module->path,
           call->function->only_counted
               ? plan_reason_text(call->function->only_counted)
               : "their caller has no ordinary unwind table, so its return address must stay");
}

/* With `for_good`, the stub counts the thread's later calls by itself. */
static OUT_OF_LINE void count(const struct patched_call *call, bool for_good)
{
    struct thread *thread = boundary_begin(ON_REQUEST, call->cfa);
    if (!thread)
        return;
    uint64_t *calls = tiers_counter(thread, call->module, call->address);
    if (calls)
        *calls += thread->control.is_toggled_on;
    if (calls && for_good && thread->tiers.tables)
        thread->tiers.tables->patched[call->number] = calls;
    if (call->is_named)
        run_aside(thread, explain_unmeasured, (void *)call);
    boundary_end(thread);
}

static ALWAYS_INLINE uintptr_t edge_key(const struct thread *thread, const struct patched_call *call)
{
    return is_thunk(call->ip) ? tail_edge_key(thread->top, call->address, call->cfa)
                              : exact_chain_key(thread, call->address, call->ip, call->cfa,
                                                saved_fp(call->cfa), active_range(thread));
}

uintptr_t patched_enter(uintptr_t resume, uintptr_t ip, uintptr_t cfa)
{
    struct thread *thread = is_aside ? NULL : thread_get();
    uint32_t number = stub_number(resume);
    if (!thread || (thread->tiers.tables && thread->tiers.tables->patched[number])) /* it is toggled off */
        return 0;
    uint64_t cycles = read_clock_if_wanted(thread), before = thread->lane->shim_cpu;
    struct patched_call call = describe(number, ip, cfa);
    bool may_demote = process.settings.counts_tiny_patched && !call.is_named;
    if (call.function->only_counted ||
        (may_demote && tiers_charge(thread, COUNTED_SLOTS + number, MEASURED_CALL_NS))) {
        count(&call, true);
        return 0;
    }
    uintptr_t thunk = thunk_if_safe(thread, ip, call.address),
              key = thunk && !call.is_named ? edge_key(thread, &call) : 0;
    uint32_t edges = thread->edges.count;
    if (thunk) {
        thread->countdown--;
        enter_by_edge_key(call.address, ip, cfa - PATCHED_DEPTH, FROM_STUB, key, cycles);
    } else {
        count(&call, false);
    }
    if (may_demote && (!key || thread->edges.count != edges))
        tiers_charge_new(thread, COUNTED_SLOTS + number, excess(thread->lane->shim_cpu, before));
    return thunk;
}
