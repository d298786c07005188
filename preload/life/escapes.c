/* Calls that leave their caller in an unusual way, or that change what the process is made of. */
#include "image/modules.h"
#include "life/life.h"
#include <linux/seccomp.h>
#include <sys/prctl.h>

struct thread_start {
    void *(*function)(void *);
    void *argument;
    size_t stack_size;
};

static void free_start(struct thread *thread, void *start)
{
    (void)thread;
    pool_free(start, sizeof(struct thread_start));
}

/* A thread without hooks might otherwise never be noticed. */
static void *start_thread(void *argument)
{
    struct thread_start start = *(struct thread_start *)argument;
    struct thread *thread = thread_attach(start.stack_size);
    if (thread)
        run_aside(thread, free_start, argument);
    return start.function(start.argument);
}

static void redirect_new_thread(struct thread *thread, void *registers)
{
    enum { ATTRIBUTES = 1, FUNCTION, ARGUMENT };
    uintptr_t *arguments = registers;
    struct thread_start *start = pool_allocate(sizeof *start);
    pthread_attr_t defaults;
    if (!start)
        return;
    *start = (struct thread_start){(void *(*)(void *))arguments[FUNCTION], (void *)arguments[ARGUMENT], 0};
    pthread_attr_init(&defaults);
    pthread_attr_getstacksize(arguments[ATTRIBUTES] ? (pthread_attr_t *)arguments[ATTRIBUTES] : &defaults,
                              &start->stack_size);
    arguments[FUNCTION] = (uintptr_t)start_thread;
    arguments[ARGUMENT] = (uintptr_t)start;
    process.paused = thread->control.is_paused;
}

/* A module without an _init is found at the first boundary or dlsym after it is loaded. */
static void expect_modules(struct thread *thread, bool is_loading)
{
    static _Atomic bool has_loaded;
    if (is_loading) {
        process.has_loaded_modules = has_loaded = modules_may_have_changed = true;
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
        run_aside(thread, redirect_new_thread, arguments);
        break;
    case ESCAPE_PUSH_CQUICKUP:
        if (thread->top->key && thread->top->sp == cfa)
            thread->top->key |= KEY_CATCHES;
        break;
    case ESCAPE_THREAD_EXIT:
        stack_on_thread_exit(thread);
        break;
    default:
        expect_modules(thread, escape == ESCAPE_LOAD);
    }
}

static void follow_system_call(uintptr_t number, const uintptr_t *arguments)
{
    int request = (int)arguments[0];
    if (number == SYS_prctl && request == PR_SET_SECCOMP)
        sandbox_before((int)arguments[1] == SECCOMP_MODE_FILTER ? (const void *)arguments[2] : NULL,
                       (int)arguments[1] == SECCOMP_MODE_STRICT);
    else if (number == SYS_seccomp &&
             !(request == SECCOMP_SET_MODE_STRICT && arguments[1])) /* that is libseccomp's probe */
        sandbox_before(request == SECCOMP_SET_MODE_FILTER ? (const void *)arguments[2] : NULL,
                       request == SECCOMP_SET_MODE_STRICT);
    else if (number == SYS_exit_group)
        process_exit(NULL);
}

void escape_before(enum escape escape, uintptr_t *arguments, uintptr_t ip, uintptr_t cfa)
{
    if (escape == ESCAPE_PRCTL || escape == ESCAPE_SYSCALL) {
        follow_system_call(escape == ESCAPE_PRCTL ? SYS_prctl : arguments[0],
                           arguments + (escape == ESCAPE_SYSCALL));
        return;
    }
    if (escape == ESCAPE_EXEC) {
        process_may_end();
        return;
    }
    if (escape == ESCAPE_EXIT) {
        process_exit(NULL);
        return;
    }
    if (escape == ESCAPE_LONGJMP && this_thread->alive)
        boundary_before_jump(this_thread, longjmp_destination(this_thread, (const void *)arguments[0]));
    struct thread *thread = boundary_begin(ON_REQUEST, cfa);
    if (thread) {
        follow_escape(thread, escape, arguments, ip, cfa);
        boundary_end(thread);
    }
}
