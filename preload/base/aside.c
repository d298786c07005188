#include "base/aside.h"
#include "base/arch.h"
#include "common/system.h"
#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>

__thread bool is_aside;
__thread uint64_t **stub_counters;
struct fork_wiped *fork_wiped;

enum { STACK_NEEDED = 128 };

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

uint64_t signals_block(void)
{
    /* A fault that is blocked kills without running the program's handler. */
    uint64_t all = ~(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGSYS) | SIGNAL_BIT(SIGTRAP)),
             old = 0;
    SYS(rt_sigprocmask, SIG_BLOCK, &all, &old, sizeof all);
    return old;
}

void signals_restore(uint64_t mask)
{
    SYS(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}

void run_aside(struct thread *thread, aside_work *work, void *argument)
{
    if (is_aside) {
        work(thread, argument);
        return;
    }
    /* If the stack is to overflow, let it do so while a handler that jumps out can do no damage. */
    (void)*(volatile const uint8_t *)(stack_pointer() - STACK_NEEDED);
    uint64_t mask = signals_block();
    struct thread *current = this_thread;
    uint64_t **counters = stub_counters;
    stub_counters = NULL;
    this_thread = &idle_thread;
    is_aside = true;
    int saved_errno = errno;
    call_on_stack(thread, argument, work, thread);
    errno = saved_errno;
    is_aside = false;
    this_thread = current;
    stub_counters = counters;
    signals_restore(mask);
}

enum { UNLOCKED, LOCKED, CONTENDED };

void process_lock(void)
{
    uint32_t expected = UNLOCKED;
    if (atomic_compare_exchange_strong(&fork_wiped->lock, &expected, LOCKED))
        return;
    while (atomic_exchange(&fork_wiped->lock, CONTENDED) != UNLOCKED)
        SYS(futex, &fork_wiped->lock, FUTEX_WAIT_PRIVATE, CONTENDED, NULL);
}

void process_unlock(void)
{
    if (atomic_exchange(&fork_wiped->lock, UNLOCKED) == CONTENDED)
        SYS(futex, &fork_wiped->lock, FUTEX_WAKE_PRIVATE, 1);
}
