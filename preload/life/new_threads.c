/* Threads that the program is about to start. */
#include "life/life.h"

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

struct creation {
    uintptr_t *function_and_argument;
    const pthread_attr_t *attributes;
};

static void redirect(struct thread *thread, void *argument)
{
    const struct creation *creation = argument;
    uintptr_t *registers = creation->function_and_argument;
    struct thread_start *start = pool_allocate(sizeof *start);
    pthread_attr_t defaults;
    if (!start)
        return;
    *start = (struct thread_start){(void *(*)(void *))registers[0], (void *)registers[1], 0};
    pthread_attr_init(&defaults);
    pthread_attr_getstacksize(creation->attributes ? creation->attributes : &defaults, &start->stack_size);
    registers[0] = (uintptr_t)start_thread;
    registers[1] = (uintptr_t)start;
    process.paused = thread->control.is_paused;
}

void thread_will_start(struct thread *creator, uintptr_t function_and_argument[2],
                       const pthread_attr_t *attributes)
{
    run_aside(creator, redirect, &(struct creation){function_and_argument, attributes});
}

static void explain_helper(struct thread *thread, void *unused)
{
    (void)thread, (void)unused;
    notice("a thread was not recorded after it made a helper with clone(CLONE_VM), which shares its "
           "thread-local variables; pthread_create() or fork() would not");
}

void thread_will_be_shared(void)
{
    struct thread *thread = thread_get();
    if (!thread)
        return;
    run_aside(thread, explain_helper, NULL);
    thread_exiting(NULL);
    thread_detach();
}
