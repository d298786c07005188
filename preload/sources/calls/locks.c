#include "sources/calls/locks.h"
#include "boundary/fast_path.h"
#include "image/modules.h"
#include "sources/calls/calls.h"
#include <string.h>

/* Finding a lock's path takes tens of ns, which is some 1% of CPU time if locks come this far apart. */
#define HOT_DISTANCE (5 * MICROSECOND)
enum { WEIGHED_LOCKS = 1 << 16 };

_Static_assert(LAST_TRIED_LOCK - MUTEX + 1 == COUNTED_LOCK_FUNCTIONS, "each has its count");

struct lock_tries lock_tries;

bool locks_find_tries(void)
{
    if (!lock_tries.mutex)
        lock_tries = (struct lock_tries){
            .mutex = (int (*)(void *))libc_function("pthread_mutex_trylock"),
            .reader = (int (*)(void *))libc_function("pthread_rwlock_tryrdlock"),
            .writer = (int (*)(void *))libc_function("pthread_rwlock_trywrlock"),
            .spin = (int (*)(void *))libc_function("pthread_spin_trylock"),
        };
    return lock_tries.mutex && lock_tries.reader && lock_tries.writer && lock_tries.spin;
}

static OUT_OF_LINE void start_counting(struct thread *thread, const struct site *site)
{
    uint32_t node = tree_child(thread, ROOT,
                               &(struct target){.kind = NODE_COUNTED_CALL,
                                                .module = site->definer,
                                                .text = site->name,
                                                .text_hash = site->name_hash,
                                                .text_length = strlen(site->name)});
    if (node != ROOT)
        thread->waiting.locks.calls[site->subject - MUTEX] = &thread->tree.branches[node].node->calls;
}

void locks_weigh(struct thread *thread, const struct site *site)
{
    struct lock_counts *locks = &thread->waiting.locks;
    if (!locks->are_hot && ++locks->taken == WEIGHED_LOCKS) {
        uint64_t now = read_clock(CLOCK_THREAD_CPUTIME_ID);
        locks->are_hot = now - locks->since < WEIGHED_LOCKS * HOT_DISTANCE;
        locks->since = now;
        locks->taken = 0;
    }
    if (locks->are_hot && !locks->calls[site->subject - MUTEX])
        start_counting(thread, site);
}

/*
 * Only if the tick ring is filling up, or a pause would be missed. A segment that ended at each tick,
 * because of it, would be taken for a short one.
 */
static ALWAYS_INLINE bool needs_boundary(const struct thread *thread)
{
    counter_page *ring = tick_ring(thread);
    return word_at(&ring->data_head) - word_at(&ring->data_tail) > word_at(&ring->data_size) / 2 ||
           word_at(&thread->lane->seen) == UINT64_MAX;
}

uintptr_t lock_quickly(void *lock, const struct site *site)
{
    struct thread *thread = this_thread;
    uint64_t *calls = thread->waiting.locks.calls[site->subject - MUTEX];
    if (!calls || unlikely(!thread->alive || needs_boundary(thread)))
        return (uintptr_t)wrap_registers;
    enum lock_state state = lock_try(site->subject, lock);
    if (unlikely(state == LOCK_IS_HELD))
        return (uintptr_t)wrap_registers;
    *calls += thread->lane->recording;
    return state == LOCK_IS_FREE ? site->target : (uintptr_t)return_zero;
}
