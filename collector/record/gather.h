/* Stores what the shim left, or is still writing, and merges recordings. */
#ifndef PMCB_GATHER_H
#define PMCB_GATHER_H

#include "record/kernel_options.h"

struct gather {
    const char *const *inputs; /* ends with NULL; if there are none, see directory_find_default() */
    const char *output;
    struct kernel_options kernel;
    bool follows, announces;
};

/* Prints its errors. */
bool gather_recordings(const struct gather *gather);

#endif
