#include "boundary/thunks.h"
#include "base/hash.h"
#include "image/modules.h"

enum { THUNK_PROBES = 64 };

_Atomic uintptr_t thunk_origins[MAX_THUNKS];

/* A thunk stands for one return address for as long as its code is loaded. */
uintptr_t thunk_for(uintptr_t ip)
{
    if (is_thunk(ip))
        return ip & -(uintptr_t)THUNK_BYTES;
    for (size_t probe = 0, first = hash_step(0, ip); probe < THUNK_PROBES; probe++) {
        size_t index = (first + probe) % MAX_THUNKS;
        uintptr_t origin = thunk_origins[index];
        if (origin == ip ||
            (!origin && (atomic_compare_exchange_strong(&thunk_origins[index], &origin, ip) || origin == ip)))
            return (uintptr_t)thunks + index * THUNK_BYTES;
    }
    return 0;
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
