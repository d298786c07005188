/*
 * Plans (plan.h) come from a cache that only their user can write. One that is missing, damaged or
 * stale is made anew by `pmcb plan`, in a process that the program does not see.
 */
#ifndef PMCB_IMAGE_PLANS_H
#define PMCB_IMAGE_PLANS_H

#include "image/modules.h"
#include "plan.h"

/* Runs aside. `path` is where it is kept. Returns NULL, or why there is no plan. */
const char *plan_load(struct plan *plan, const struct module *module, char path[PATH_MAX]);

#endif
