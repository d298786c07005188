/* Which of its own functions a module can hold a pointer to without asking the loader. */
#ifndef PMCB_IMAGE_ADDRESSES_H
#define PMCB_IMAGE_ADDRESSES_H

#include "image/modules.h"

/* Errs towards true. Runs aside, under the loader's lock. */
bool module_takes_address(const struct module *known, uintptr_t function);

#endif
