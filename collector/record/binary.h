/* What a program's file says about how well it can be profiled. */
#ifndef PMCB_BINARY_H
#define PMCB_BINARY_H

#include <limits.h>
#include <stdbool.h>

enum binary_kind { BINARY_UNREADABLE, BINARY_OTHER, BINARY_SCRIPT, BINARY_ELF };

struct binary {
    enum binary_kind kind;
    char interpreter[256]; /* of a script */
    bool is_privileged;    /* setuid, setgid or file capabilities: the loader ignores LD_PRELOAD */
    bool is_static;
    bool is_foreign; /* for another architecture or word size than the shim's */
    bool has_hooks;  /* calls __cyg_profile_func_enter or __fentry__ */
    bool has_fentry_hooks;
    bool has_symtab;
};

/* Searches PATH as execvp does. Returns false if there is no such executable file. */
bool binary_find(const char *command, char path[PATH_MAX]);

struct binary binary_inspect(const char *path);

#endif
