/* Matching functions' names against the user's globs. Nothing here allocates. */
#ifndef PMCB_NAMES_H
#define PMCB_NAMES_H

#include <stdbool.h>
#include <stddef.h>

enum { LONGEST_NAME = 1024 };

/* Every way in which a user might write one function's name. */
struct function_names {
    const char *all[6];
    unsigned count;
    char text[4][LONGEST_NAME];
};

/* `twin` is another name for it, or the same. */
void function_names_find(struct function_names *names, const char *symbol, const char *twin);

enum match { MATCHES_NOT, MATCHES_GLOB, MATCHES_NAME };

enum match name_matches(const char *pattern, const struct function_names *names);

/* With *, ?, [sets] and backslash. fnmatch() may allocate. */
bool glob_matches(const char *pattern, const char *text, size_t length);

#endif
