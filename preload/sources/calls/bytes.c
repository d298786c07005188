#include "sources/calls/bytes.h"
#include "state/process.h"
#include <string.h>
#include <sys/socket.h>

/* No allocator grants this much. Programs ask for it to see a failure, and it would swamp all else. */
#define ABSURD_BYTES (UINT64_C(1) << 46)

static bool adds_to(enum call_bytes bytes, const struct event *event)
{
    return bytes && event_counts_bytes(event) &&
           event->config == (bytes <= LAST_ASKED ? ALLOC_BYTES : IO_BYTES);
}

bool bytes_are_wanted(enum call_bytes bytes)
{
    for (unsigned i = 0; i < process.events.count; i++)
        if (adds_to(bytes, &process.events.events[i]))
            return true;
    return false;
}

/* operator new calls malloc, for the same bytes. */
static bool is_inside_allocator(const struct thread *thread)
{
    if (!thread->top->key || !is_site(thread->top[-1].key & ~KEY_FLAGS))
        return false;
    const struct site *outer = (const struct site *)(thread->top[-1].key & ~KEY_FLAGS);
    return outer->bytes && outer->bytes <= LAST_ASKED;
}

/* As with a page fault, the next boundary takes a reading and gives them to the call. */
static void add(const struct site *site, uint64_t amount)
{
    struct thread *thread = this_thread;
    if (!amount || amount >= ABSURD_BYTES || !thread->alive || is_inside_allocator(thread))
        return;
    for (unsigned i = 0; i < process.events.count; i++)
        if (adds_to(site->bytes, &process.events.events[i]))
            thread->counters.each[i].last += amount;
    compiler_barrier();
    thread->lane->seen = UINT64_MAX;
}

static uint64_t product(long a, long b)
{
    uint64_t result;
    return __builtin_mul_overflow((uint64_t)a, (uint64_t)b, &result) ? 0 : result;
}

void bytes_before(const struct site *site, const long arguments[])
{
    if (site->bytes >= ASKS_1 && site->bytes <= ASKS_3)
        add(site, (uint64_t)arguments[site->bytes - ASKS_1]);
    else if (site->bytes == ASKS_1_TIMES_2 || site->bytes == ASKS_2_TIMES_3)
        add(site, product(arguments[1], arguments[site->bytes == ASKS_1_TIMES_2 ? 0 : 2]));
}

static uint64_t moved(enum call_bytes bytes, const long arguments[], long result)
{
    uint64_t sum = 0;
    switch (bytes) {
    case MOVES_RESULT:
        return result > 0 ? (uint64_t)result : 0;
    case MOVES_ITEMS_OF_2:
    case MOVES_ITEMS_OF_3:
        return product(result, arguments[bytes == MOVES_ITEMS_OF_2 ? 1 : 2]);
    case MOVES_3_IF_DONE:
        return (int)result == 0 ? (uint64_t)arguments[2] : 0;
    case MOVES_STRING:
        return result ? strlen((const char *)result) : 0;
    case MOVES_TEXT:
    case MOVES_LINE:
        return (int)result >= 0 ? strlen((const char *)arguments[0]) + (bytes == MOVES_LINE) : 0;
    case MOVES_MESSAGES:
        for (int i = 0; i < (int)result; i++)
            sum += ((const struct mmsghdr *)arguments[1])[i].msg_len;
        return sum;
    default:
        return 0;
    }
}

void bytes_after(const struct site *site, const long arguments[], long result)
{
    add(site, moved(site->bytes, arguments, result));
}
