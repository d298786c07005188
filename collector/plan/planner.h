/* Makes the plan (include/plan.h) by which the shim hooks a module's functions. */
#ifndef PMCB_PLAN_PLANNER_H
#define PMCB_PLAN_PLANNER_H

#include "plan.h"
#include "symbols/elf_file.h"

/* Whether it is a program or a shared library for x86-64 or arm64. */
bool planner_accepts(const struct elf_file *file);

/* The whole plan of such a file, which plan_open() reads. Free it. */
void *planner_make(const struct elf_file *file, size_t *size);

#endif
