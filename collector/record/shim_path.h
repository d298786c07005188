/* Finds the shim that was built or installed together with this program. */
#ifndef PMCB_SHIM_PATH_H
#define PMCB_SHIM_PATH_H

#include <limits.h>
#include <stdbool.h>

#define SHIM_NAME "libpmcbshim.so"

/* Gives an absolute path without links, or returns false. */
bool shim_find(char path[PATH_MAX]);

#endif
