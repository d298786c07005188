/* Which hooks a compiler can insert, found by asking it. */
#ifndef PMCB_COMPILER_H
#define PMCB_COMPILER_H

#include <stdbool.h>

struct compiler {
    bool is_clang;
    bool has_fentry; /* gcc for C or C++ on x86-64, which can hook entries and returns after inlining */
};

/* `command` may have several words, as CC may. Prints its own error. */
bool compiler_probe(const char *command, struct compiler *compiler);

#endif
