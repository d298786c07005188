/* Hot tiny functions: those whose hooks cost much and tell little. */
#ifndef PMCB_TINY_H
#define PMCB_TINY_H

#include "analysis/profile/profile.h"

struct tiny_functions {
    const struct function **items; /* most called first */
    size_t count;
    uint64_t calls, all_calls; /* of these, and of every hooked function */
};

/* Finds those whose calls, callees included, take under `limit` ns of CPU on average. Free `items`. */
struct tiny_functions tiny_functions_find(const struct profile *profile, double limit);

/* Its own share of the CPU time that was placed, and whether that puts it near the top of a report. */
double tiny_function_cpu_share(const struct profile *profile, const struct function *function);
bool tiny_function_is_costly(const struct profile *profile, const struct function *function);

/*
 * The word that makes gcc's -finstrument-functions-exclude-function-list leave out this function. gcc
 * matches parts of names, so this is NULL if the word would also hit one that is not tiny. Free it.
 */
char *tiny_function_gcc_word(const struct profile *profile, const struct function *function, double limit);

/* Its label in the assembler's input, or NULL if that has other than letters, digits and _. Free it. */
char *tiny_function_label(const struct function *function);

#endif
