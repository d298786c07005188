/* Telling a lock that is free from one that must be waited for, and counting the first kind cheaply. */
#ifndef PMCB_LOCKS_H
#define PMCB_LOCKS_H

#include "sources/calls/table.h"
#include "state/sites.h"
#include "state/thread.h"
#include <pthread.h>
#include <semaphore.h>
#if __GLIBC_PREREQ(2, 32)
#include <sys/single_threaded.h>
#else
#define __libc_single_threaded false
#endif

enum lock_state {
    LOCK_IS_HELD, /* or may be */
    LOCK_IS_FREE, /* the function is still to be called */
    LOCK_IS_TAKEN,
};

/* The C library's own. False if it lacks one, and then no lock is tried. Runs aside. */
bool locks_find_tries(void);

extern struct lock_tries {
    int (*mutex)(void *), (*reader)(void *), (*writer)(void *), (*spin)(void *);
} lock_tries __attribute__((visibility("hidden")));

static ALWAYS_INLINE enum lock_state try_mutex(pthread_mutex_t *mutex)
{
    /* In glibc's `__kind`. Trying a robust or priority mutex is not quite the same as locking it. */
    enum { SPECIAL = 16 | 32 | 64, SHARED = 128 };
    int kind = __atomic_load_n(&mutex->__data.__kind, __ATOMIC_RELAXED);
    bool looks_free = !__atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED);
    if (looks_free && __libc_single_threaded && !(kind & SHARED))
        return LOCK_IS_FREE; /* locking then needs no atomic operation, but trying does */
    if (kind & SPECIAL)
        return looks_free ? LOCK_IS_FREE : LOCK_IS_HELD;
    return lock_tries.mutex(mutex) ? LOCK_IS_HELD : LOCK_IS_TAKEN;
}

/* For the subjects up to LAST_TRIED_LOCK. */
static ALWAYS_INLINE enum lock_state lock_try(enum call_subject subject, void *lock)
{
    if (likely(subject <= C11_MUTEX))
        return try_mutex(lock);
    if (subject == SEMAPHORE) /* its value comes first. Only sem_wait() itself acts on a cancellation */
        return __atomic_load_n((uint32_t *)lock, __ATOMIC_RELAXED) ? LOCK_IS_FREE : LOCK_IS_HELD;
    int (*try)(void *) = subject == READ_LOCK    ? lock_tries.reader
                         : subject == WRITE_LOCK ? lock_tries.writer
                                                 : lock_tries.spin;
    return try(lock) ? LOCK_IS_HELD : LOCK_IS_TAKEN;
}

/* After a free lock that was taken with both its boundaries. */
void locks_weigh(struct thread *thread, const struct site *site);

/* A site's entries, in assembly. They go on to wrap_registers() only if there is something to record. */
void wrap_lock(void);
void wrap_release(void);

/* For wrap_lock(): counts and perhaps takes a free lock, and returns where to jump. */
uintptr_t lock_quickly(void *lock, const struct site *site);
void return_zero(void);

#endif
