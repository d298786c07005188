/*
 * stepped call|lock: prints how many of the shim's instructions a typical call executes, on x86-64.
 * It steps itself with the trap flag.
 */
#define _GNU_SOURCE
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <x86intrin.h>

#define UNHOOKED __attribute__((no_instrument_function))

enum { TRAP_FLAG = 0x100, WARM_UP = 100000, TRIALS = 51, MOST_STEPS = 1000 };

static uintptr_t shim_low, shim_high;
static volatile int steps;

static UNHOOKED int find_shim(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (int i = 0; strstr(module->dlpi_name, "pmcbshim") && i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_LOAD && module->dlpi_phdr[i].p_flags & PF_X) {
            shim_low = module->dlpi_addr + module->dlpi_phdr[i].p_vaddr;
            shim_high = shim_low + module->dlpi_phdr[i].p_memsz;
        }
    return 0;
}

static UNHOOKED void on_step(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    uintptr_t ip = (uintptr_t)registers[REG_RIP];
    steps += ip >= shim_low && ip < shim_high;
    /* A system call may block this signal, and the next step would then be fatal. */
    if (steps >= MOST_STEPS ||
        (*(const unsigned char *)ip == 0x0f && *(const unsigned char *)(ip + 1) == 0x05)) {
        registers[REG_EFL] &= ~TRAP_FLAG;
        steps = MOST_STEPS;
    }
}

/* Behind the shim's back, or it would keep its events running. */
static UNHOOKED void stop_ticks(void)
{
    long result = SYS_prctl;
    __asm__ volatile("syscall" : "+a"(result) : "D"(PR_TASK_PERF_EVENTS_DISABLE) : "rcx", "r11", "memory");
}

static UNHOOKED int by_value(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

__attribute__((noipa)) static int tiny(int x)
{
    return x + 1;
}

int main(int argc, char **argv)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static int counts[TRIALS];
    int locks = argc > 1 && !strcmp(argv[1], "lock");
    dl_iterate_phdr(find_shim, NULL);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, NULL);
    for (int i = -WARM_UP; i < TRIALS; i++) {
        if (i == -100) /* stepping is so slow that every boundary would find a new tick */
            stop_ticks();
        steps = 0;
        if (i >= 0)
            __writeeflags(__readeflags() | TRAP_FLAG);
        if (locks) {
            pthread_mutex_lock(&mutex);
            pthread_mutex_unlock(&mutex);
        } else {
            tiny(i);
        }
        __writeeflags(__readeflags() & ~TRAP_FLAG);
        counts[i < 0 ? 0 : i] = steps;
    }
    qsort(counts, TRIALS, sizeof *counts, by_value);
    printf("%d\n", counts[TRIALS / 2]);
}
