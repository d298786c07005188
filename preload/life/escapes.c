/* Calls that leave their caller in an unusual way, or that change what the process is made of. */
#include "image/modules.h"
#include "life/life.h"
#include <dlfcn.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>

static void explain_namespace(struct thread *thread, void *name)
{
    (void)thread;
    notice("calls in %.200s are not counted: dlmopen() loads it into a namespace without pmcb; use dlopen() "
           "to count them",
           name ? (const char *)name : "a library");
}

/* A module without an _init is found at the first dlsym after it is loaded, or when its code passes a hook.
 */
static void follow_loader(struct thread *thread, enum escape escape, const uintptr_t *arguments)
{
    static _Atomic bool has_loaded;
    if (escape == ESCAPE_LOAD_APART && arguments[0] != LM_ID_BASE) {
        run_aside(thread, explain_namespace, (void *)arguments[1]);
    } else if (escape == ESCAPE_LOAD || escape == ESCAPE_LOAD_APART) {
        has_loaded = true;
    } else if (escape == ESCAPE_UNLOAD) {
        modules_may_have_changed = true;
        lane_alert(thread->lane);
    } else if (atomic_exchange(&has_loaded, false)) {
        modules_rescan(thread);
    }
}

static void follow_escape(struct thread *thread, enum escape escape, uintptr_t *arguments, uintptr_t ip,
                          uintptr_t cfa)
{
    const void *first = (const void *)arguments[0];
    switch (escape) {
    case ESCAPE_LONGJMP:
        stack_on_longjmp(thread, cfa, longjmp_destination(thread, first));
        break;
    case ESCAPE_CATCH:
        stack_on_catch(thread, first, ip, cfa);
        break;
    case ESCAPE_SWAP_CONTEXT:
    case ESCAPE_SET_CONTEXT:
        stack_on_context_switch(thread, cfa, (const void *)arguments[escape == ESCAPE_SWAP_CONTEXT]);
        break;
    case ESCAPE_MAKE_CONTEXT:
        coroutine_made(thread, first);
        break;
    case ESCAPE_NEW_THREAD:
        thread_will_start(thread, arguments + 2, (const void *)arguments[1]);
        break;
    case ESCAPE_NEW_C11_THREAD:
        thread_will_start(thread, arguments + 1, NULL);
        break;
    case ESCAPE_PUSH_CLEANUP:
        if (thread->top->key && thread->top->sp == cfa)
            thread->top->key |= KEY_CATCHES;
        break;
    case ESCAPE_THREAD_EXIT:
        stack_on_thread_exit(thread);
        break;
    default:
        follow_loader(thread, escape, arguments);
    }
}

static void follow_clone(uintptr_t flags)
{
    if ((flags & (CLONE_VM | CLONE_VFORK | CLONE_SETTLS)) == CLONE_VM)
        thread_will_be_shared();
}

/* The request stops every event that the thread has opened, so we make it for the program, and open ours
 * anew. */
static void disable_own_events(uintptr_t *request)
{
    struct thread *thread = boundary_begin(ON_REQUEST, CALLER_SP());
    if (!thread)
        return;
    if (!thread->nested && SYS(prctl, PR_TASK_PERF_EVENTS_DISABLE) == 0) {
        meter_reopen(thread);
        *request = PR_GET_TIMING; /* does nothing, and returns 0 */
    }
    boundary_end(thread);
}

static void follow_system_call(uintptr_t number, uintptr_t *arguments)
{
    int request = (int)arguments[0];
    if (number == SYS_prctl && request == PR_SET_SECCOMP)
        sandbox_before((int)arguments[1] == SECCOMP_MODE_FILTER ? (const void *)arguments[2] : NULL,
                       (int)arguments[1] == SECCOMP_MODE_STRICT);
    else if (number == SYS_prctl && request == PR_TASK_PERF_EVENTS_DISABLE)
        disable_own_events(arguments);
    else if (number == SYS_seccomp &&
             !(request == SECCOMP_SET_MODE_STRICT && arguments[1])) /* that is libseccomp's probe */
        sandbox_before(request == SECCOMP_SET_MODE_FILTER ? (const void *)arguments[2] : NULL,
                       request == SECCOMP_SET_MODE_STRICT);
    else if (number == SYS_clone)
        follow_clone(arguments[0]);
    else if (number == SYS_exit_group)
        process_exit(NULL);
}

/* A function has one address, however the program comes by it. */
static void *look_up_stub(void *handle, const char *name)
{
    void *found = dlsym(handle, name);
    uintptr_t stub = pointer_stub(name);
    return (uintptr_t)found == wrapped_function(stub) ? (void *)stub : found;
}

static const struct site look_up_site = {.target = (uintptr_t)look_up_stub},
                         lock_site = {.target = (uintptr_t)lock_all_memory};

const struct site *escape_before(enum escape escape, uintptr_t *arguments, uintptr_t ip, uintptr_t cfa)
{
    switch (escape) {
    case ESCAPE_PRCTL:
        follow_system_call(SYS_prctl, arguments);
        return NULL;
    case ESCAPE_SYSCALL:
        follow_system_call(arguments[0], arguments + 1);
        return NULL;
    case ESCAPE_CLONE:
        follow_clone((unsigned)arguments[2]);
        return NULL;
    case ESCAPE_EXEC:
        process_may_end();
        return NULL;
    case ESCAPE_EXIT:
        process_exit(NULL);
        return NULL;
    case ESCAPE_DESCRIBE_ADDRESS:
        arguments[0] = wrapped_function(arguments[0]);
        return NULL;
    case ESCAPE_LOCK_MEMORY:
        return &lock_site;
    case ESCAPE_LONGJMP:
        if (this_thread->alive)
            boundary_before_jump(this_thread, longjmp_destination(this_thread, (const void *)arguments[0]));
        break;
    default:
        break;
    }
    struct thread *thread = boundary_begin(ON_REQUEST, cfa);
    if (thread) {
        follow_escape(thread, escape, arguments, ip, cfa);
        boundary_end(thread);
    }
    bool wants_stub = escape == ESCAPE_LOOK_UP && (void *)arguments[0] != RTLD_NEXT &&
                      pointer_stub((const char *)arguments[1]);
    return wants_stub ? &look_up_site : NULL;
}
