#include "boundary/thunks.h"
#include "base/hash.h"
#include "boundary/ladder.h"
#include "image/modules.h"

enum { THUNK_PROBES = 64 };

_Atomic uintptr_t thunk_origins[MAX_THUNKS];

static ALWAYS_INLINE uintptr_t search(uintptr_t ip, bool may_add)
{
    if (is_thunk(ip))
        return ip & -(uintptr_t)THUNK_BYTES;
    for (size_t probe = 0, first = hash_step(0, ip); probe < THUNK_PROBES; probe++) {
        size_t index = (first + probe) % MAX_THUNKS;
        uintptr_t origin = thunk_origins[index];
        if (!origin && !may_add)
            break;
        if (origin == ip ||
            (!origin && (atomic_compare_exchange_strong(&thunk_origins[index], &origin, ip) || origin == ip)))
            return (uintptr_t)thunks + index * THUNK_BYTES;
    }
    return 0;
}

/* A thunk stands for one return address for as long as its code is loaded. */
uintptr_t thunk_for(uintptr_t ip)
{
    return search(ip, true);
}

uintptr_t existing_thunk(uintptr_t ip)
{
    return search(ip, false);
}

void thunk_returned(uintptr_t cfa)
{
    const struct thread *thread = this_thread;
    do {
        bool is_patched = thread->alive && thread->top->sp == cfa - PATCHED_DEPTH;
        uintptr_t kind = is_patched ? BY_PATCHED_FRAME : BY_LIBRARY_FRAME,
                  sp = cfa - (is_patched ? PATCHED_DEPTH : CALL_DEPTH);
        if (!exit_fast(kind, sp))
            exit_when_due(kind, sp);
        thread = this_thread;
    } while (thread->alive && ends_at(thread->top, cfa));
}

uintptr_t thunk_origin(uintptr_t thunk)
{
    return thunk_origins[(thunk - (uintptr_t)thunks) / THUNK_BYTES];
}

void thunks_forget_unloaded(void)
{
    for (size_t i = 0; i < MAX_THUNKS; i++)
        if (thunk_origins[i] && was_in_unloaded_module(thunk_origins[i]))
            thunk_origins[i] = 0;
}
