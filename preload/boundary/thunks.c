#include "boundary/thunks.h"
#include "base/hash.h"
#include "boundary/ladder.h"
#include "image/modules.h"
#include "image/unwind.h"

enum { THUNK_PROBES = 64 };

/* The collector's unwinder reads `callee` too, to put back a function that has ended in a jump. */
struct thunk_origin {
    _Atomic uintptr_t ip, callee;
} thunk_origins[MAX_THUNKS];
_Static_assert(sizeof(struct thunk_origin) == THUNK_ORIGIN_BYTES, "assembly relies on this");

/* Some of the return addresses that could have no thunk, since asking the unwinder again is slow. */
static _Atomic uintptr_t refusals[1 << 14];

static ALWAYS_INLINE uintptr_t search(uintptr_t ip, uintptr_t callee, bool may_add)
{
    if (is_thunk(ip))
        return ip & -(uintptr_t)THUNK_BYTES;
    for (size_t probe = 0, first = hash_step(callee << 24, ip); probe < THUNK_PROBES; probe++) {
        size_t index = (first + probe) % MAX_THUNKS;
        struct thunk_origin *origin = &thunk_origins[index];
        uintptr_t held = origin->ip;
        if (!held && !may_add)
            break;
        if (!held && atomic_compare_exchange_strong(&origin->ip, &held, ip))
            origin->callee = callee;
        if (origin->ip == ip && origin->callee == callee)
            return (uintptr_t)thunks + index * THUNK_BYTES;
    }
    return 0;
}

uintptr_t thunk_for(uintptr_t ip, uintptr_t callee)
{
    return search(ip, callee, true);
}

static _Atomic uintptr_t *refusal_of(uintptr_t ip)
{
    return &refusals[hash_step(0, ip) % COUNT_OF(refusals)];
}

struct request {
    uintptr_t ip, callee, thunk;
};

static void find_safe_thunk(struct thread *thread, void *argument)
{
    struct request *request = argument;
    (void)thread;
    if (is_in_libc(request->ip) || unwind_allows_thunk(request->ip - 1))
        request->thunk = thunk_for(request->ip, request->callee);
    if (!request->thunk)
        *refusal_of(request->ip) = request->ip;
}

uintptr_t thunk_if_safe(struct thread *thread, uintptr_t ip, uintptr_t callee)
{
    uintptr_t thunk = search(ip, callee, false);
    if (likely(thunk) || *refusal_of(ip) == ip || !module_at(ip))
        return thunk;
    struct request request = {ip, callee, 0};
    run_aside(thread, find_safe_thunk, &request);
    return request.thunk;
}

bool thunk_returned(uintptr_t cfa)
{
    const struct thread *thread = this_thread;
    bool was_called = !thread->alive || thread->top->sp != cfa - JUMPED_DEPTH;
    do {
        bool is_function = thread->alive && function_ends_at(thread->top, cfa);
        if (is_function)
            thread->top->sp = cfa - PATCHED_DEPTH;
        exit_by_frame(is_function ? BY_PATCHED_FRAME : BY_LIBRARY_FRAME,
                      cfa - (is_function ? PATCHED_DEPTH : CALL_DEPTH));
        thread = this_thread;
    } while (thread->alive && ends_at(thread->top, cfa));
    return was_called;
}

uintptr_t thunk_origin(uintptr_t thunk)
{
    return thunk_origins[(thunk - (uintptr_t)thunks) / THUNK_BYTES].ip;
}

void thunks_forget_unloaded(void)
{
    for (struct thunk_origin *origin = thunk_origins; origin < thunk_origins + MAX_THUNKS; origin++) {
        if (origin->ip && was_in_unloaded_module(origin->ip)) {
            origin->callee = 0;
            origin->ip = 0;
        }
    }
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        if (refusals[i])
            refusals[i] = 0;
}
