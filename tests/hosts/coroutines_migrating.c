// Coroutines whose stacks are arrays in main's frame are resumed by one thread after another, and
// the last resumes a coroutine of its own.
// calls: main=1 resume=42 body=2 descend=2 pause_here=40 after_resume=40 inner=2 inner_leaf=2 finish=1
// stack: body;descend;after_resume
// stack: inner;inner_leaf
// stack: main;finish
#include <pthread.h>
#include <stdio.h>
#include <ucontext.h>

enum { STACK = 64 << 10, TURNS = 20 };
static struct task {
    ucontext_t own, caller;
    long turns;
} tasks[2];

static void after_resume(struct task *task)
{
    task->turns++;
}
static void pause_here(struct task *task)
{
    swapcontext(&task->own, &task->caller);
}
static void inner_leaf(void)
{
    tasks[0].turns += 100;
}
static void inner(void)
{
    inner_leaf();
}

__attribute__((noinline)) static void descend(struct task *task)
{
    for (int i = 0; i < TURNS; i++) {
        pause_here(task);
        after_resume(task);
    }
}

static void body(int index)
{
    static char nested_stack[STACK];
    ucontext_t nested, back;
    descend(&tasks[index]);
    getcontext(&nested);
    nested.uc_stack = (stack_t){.ss_sp = nested_stack, .ss_size = STACK};
    nested.uc_link = &back;
    makecontext(&nested, inner, 0);
    swapcontext(&back, &nested);
}

static void *resume(void *argument)
{
    struct task *task = argument;
    swapcontext(&task->caller, &task->own);
    return NULL;
}

__attribute__((noinline)) static void finish(void)
{
    printf("turns %ld %ld\n", tasks[0].turns, tasks[1].turns);
}

int main(void)
{
    char stacks[2][STACK];
    for (volatile int i = 0; i < 2; i++) {
        getcontext(&tasks[i].own);
        tasks[i].own.uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = STACK};
        tasks[i].own.uc_link = &tasks[i].caller;
        makecontext(&tasks[i].own, (void (*)(void))body, 1, i);
    }
    for (int turn = 0; turn < 2 * (TURNS + 1); turn++) {
        pthread_t thread;
        if (turn % 3 == 0) {
            resume(&tasks[turn % 2]);
        } else {
            pthread_create(&thread, NULL, resume, &tasks[turn % 2]);
            pthread_join(thread, NULL);
        }
    }
    finish();
}
