/* What a module's path or base name says about it. Nothing here allocates. */
#ifndef PMCB_MODULE_NAMES_H
#define PMCB_MODULE_NAMES_H

#include <stdbool.h>

/* The loader, and the runtimes of C, C++, OpenMP and the sanitizers: hooked only if a glob names them. */
bool module_is_runtime(const char *path);

/* For the MODULE of GLOB@MODULE. libfoo.so.1 is also libfoo.so and libfoo. */
bool module_path_matches(const char *glob, const char *path);

#endif
