/* The program's arguments and environment, also before the C library has set `environ`. */
#ifndef PMCB_BASE_ENVIRONMENT_H
#define PMCB_BASE_ENVIRONMENT_H

#include <unistd.h>

extern void *__libc_stack_end;

static inline char **initial_arguments(void)
{
    return (char **)__libc_stack_end + 1;
}

static inline char **initial_environment(void)
{
    return initial_arguments() + *(long *)__libc_stack_end + 1;
}

static inline char **process_environment(void)
{
    return environ ? environ : initial_environment();
}

#endif
