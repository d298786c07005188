#include "record/shim_path.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>

/* Relative to our own directory, so that an installed tree can be moved. */
static const char *const places[] = {
    ".",
#if defined(__x86_64__)
    "../lib/x86_64-linux-gnu",
#elif defined(__aarch64__)
    "../lib/aarch64-linux-gnu",
#endif
    "../lib",
    "../lib64",
};

bool shim_find(char path[PATH_MAX])
{
    char self[PATH_MAX], candidate[PATH_MAX];
    const char *directory = realpath("/proc/self/exe", self) ? dirname(self) : NULL;
    for (size_t i = 0; directory && i < sizeof places / sizeof *places; i++)
        if (snprintf(candidate, sizeof candidate, "%s/%s/" SHIM_NAME, directory, places[i]) < PATH_MAX &&
            realpath(candidate, path))
            return true;
#ifdef PMCB_LIBDIR
    return realpath(PMCB_LIBDIR "/" SHIM_NAME, path) != NULL;
#else
    return false;
#endif
}
