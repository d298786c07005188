/* The program's executable and libraries. The list only grows, so it can be read without a lock. */
#ifndef PMCB_MODULES_H
#define PMCB_MODULES_H

#include "image/dynamic.h"
#include <limits.h>
#include <stdatomic.h>

struct thread;

/* A file that is loaded again keeps its entry, wherever it lands. */
struct module {
    _Atomic uintptr_t low, high; /* equal while it is not loaded */
    uintptr_t bias, high_before_scan;
    const ElfW(Phdr) * headers;
    unsigned header_count;
    struct dynamic dynamic;

    const char *path;
    const char *loaded_as; /* the loader's own text, so only while it is loaded */
    uint64_t loader_name;  /* a hash of what the loader calls it */
    uint8_t build_id[32];
    size_t build_id_size;
    uint64_t file_size, file_time;

    bool has_hooks, has_rules; /* the second: they have been looked up */
    bool is_runtime;           /* the C library and its like, the loader, or the shim */
    bool is_libc, is_shim, is_initial, is_patched;
    unsigned scan, loads;   /* `loads` tells one stay in memory from the next */
    uint8_t *taken;         /* a bit for each byte (addresses.c) */
    const uint8_t *witness; /* a word that we changed, which a module that was loaded afresh would not have */
    uintptr_t witness_value;
    struct stubs *stubs; /* if it is hooked at run time */
    struct function_rule *rules;
    size_t rule_count;
    struct module *next;
};

extern struct module *_Atomic all_modules; /* in the loader's order */
extern bool modules_are_complete;          /* those that the program starts with are all listed */

/* Changes when an address may have come to mean something else. */
extern _Atomic uint32_t module_generation;

extern _Atomic bool modules_may_have_changed;

const struct module *module_at(uintptr_t address);

/* After a change to the word at `place` that lasts as long as the module stays loaded. */
void module_note_change(const struct module *known, const void *place);

/* During a watcher's `unloaded`. */
bool was_in_unloaded_module(uintptr_t address);

/* The first module that exports a function of this name. */
const struct module *module_defining(const char *name);

const struct module *libc_module(void);

static inline bool is_in_libc(uintptr_t address)
{
    const struct module *module = module_at(address);
    return module && module->is_libc;
}

/* A non-PIE program's address for a library's function is a stub of its own. Gives the function's. */
uintptr_t function_behind_stub(uintptr_t address);

/* The C library's own, whoever has displaced it; or 0. */
uintptr_t libc_function(const char *name);

/* Fills in `path`, and the size and time of the file (module_file.c). `name` is the loader's. */
void module_find_file(struct module *module, const char *name, char path[PATH_MAX]);

/* Its path, unless the file has none and was loaded through a descriptor. */
const char *module_readable_path(const struct module *module);

/* Hears of changes, aside and under the loader's lock. */
struct module_watcher {
    void (*added)(struct module *module);  /* before others can see it */
    void (*placed)(struct module *module); /* each time that it is loaded, before any module is relocated() */
    void (*relocated)(struct module *module);
    void (*unloaded)(void);
};

void modules_start(const struct module_watcher *given);
void modules_after_fork(void);

/* Runs aside. Finds what was loaded or unloaded. In a module's _init, all are known to be relocated. */
void modules_scan(bool all_relocated);

/* The same, from a boundary. */
void modules_rescan(struct thread *thread);

#endif
