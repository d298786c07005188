/*
 * Names for addresses. Given a module as the shim described it and a virtual address of its ELF file,
 * this finds the function there. A lookup never fails and never gives a wrong name: what has no name,
 * or lies in a file that is no longer the one that ran, is "module+0xoffset".
 *
 * Everything returned belongs to the `struct symbols` and lasts until symbols_free(). Not thread-safe.
 */
#ifndef PMCB_SYMBOLS_H
#define PMCB_SYMBOLS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MAX_SYMBOL_BYTES = 4096, /* longer names and paths are cut */
    MAX_BUILD_ID_BYTES = 256,
    MAX_INLINED_DEPTH = 128,
};

/* The fields of a THREAD_MODULE. They come from the traced process and are not trusted. */
struct module_identity {
    const char *path; /* absolute, or "[vdso]" */
    const uint8_t *build_id;
    size_t build_id_size; /* 0 if it has none; size and mtime identify it then */
    uint64_t size;
    uint64_t mtime;
};

struct symbol {
    uint64_t start;           /* of the function; of the function proper for its .cold or .part piece */
    const char *name;         /* demangled: "ns::Tree<int>::insert(int const&)", "main", "app+0x11a0" */
    const char *short_name;   /* for tables: "ns::Tree<>::insert"; equal to `name` in C */
    const char *linkage_name; /* as in the symbol table; NULL if the function has no name */
    const char *aliases; /* "b, c": other functions that the compiler or linker folded into it, or NULL */
    /*
     * The address is the PLT entry that stands for a library's function in a non-PIE executable, which
     * is what the library's hooks report. symbols_definition() finds the function itself.
     */
    bool imported;
};

/* Describes a file as it is now. `identity` then points to `path` and `build_id`. */
bool module_identify(const char *path, struct module_identity *identity,
                     uint8_t build_id[MAX_BUILD_ID_BYTES]);

struct symbols;
struct symbol_module;

struct symbols *symbols_new(void);
void symbols_free(struct symbols *symbols);

/*
 * Equal identities give the same pointer, for the price of a hash lookup; `identity` is copied. The file
 * is opened once, at the first lookup. NULL stands for module 0, whose addresses are absolute.
 */
struct symbol_module *symbols_module(struct symbols *symbols, const struct module_identity *identity);

/* The base name of its file: "libc.so.6", "[vdso]", or "[unknown]" for module 0. */
const char *symbols_module_name(const struct symbol_module *module);

/* Never NULL. All addresses of one function give the same pointer, and different functions never do. */
const struct symbol *symbols_lookup(struct symbol_module *module, uint64_t address);

/*
 * Notes that a hook counts the calls at `address`. If that is an f.part.0, which f itself may call, it is
 * from now on a function of its own, or one call of f would count twice.
 */
void symbols_note_hook(struct symbol_module *module, uint64_t address);

/* The function that `module` exports as `linkage_name`, or NULL. It is one of symbols_lookup()'s. */
const struct symbol *symbols_definition(struct symbol_module *module, const char *linkage_name);

/* The unbroken stretch of code that holds `address`: a function's body, or one of its pieces. */
bool symbols_extent(struct symbol_module *module, uint64_t address, uint64_t *start, uint64_t *end);

/* The variable at `address`, as "lock" or "table+0x40", or NULL. The caller frees it. */
char *symbols_variable(struct symbol_module *module, uint64_t address);

/* Whether the module calls the hooks of -finstrument-functions. */
bool symbols_module_has_hooks(struct symbol_module *module);

struct code_symbol {
    uint64_t start, size;     /* the size is 0 if unknown */
    const char *linkage_name; /* with any suffix such as .cold, but without a version; lasts for the call */
    bool is_piece;            /* .cold, .part, .isra or .constprop */
    bool is_cold;
    bool is_ifunc; /* the address is that of its resolver */
};

/* Visits the module's symbols by address. Of those that share one, the preferred name comes last. */
void symbols_for_each(struct symbol_module *module, void (*visit)(void *context, const struct code_symbol *),
                      void *context);

struct source_function {
    const char *name;         /* demangled */
    const char *linkage_name; /* NULL if the compiler gave none */
    const char *file;
    unsigned line;
};

/* In these, an unknown file is "" and an unknown line is 0. */
struct source_frame {
    const struct source_function *inlined; /* NULL in the function that holds the address */
    const char *file;
    unsigned line;
};

struct source_location {
    const struct source_frame *frames; /* from the innermost: the line itself, then where each was called */
    size_t depth;                      /* at least 1 */
    const char *defined_in;            /* for the start of a function: where its name stands */
    unsigned defined_at;
};

/* `index` is that of the address. `location` and its text last only for the call. */
typedef void source_visitor(void *context, size_t index, const struct source_location *location);

/*
 * Visits the addresses that the module's DWARF knows, in any order. Give it all at once: the DWARF is
 * opened for each call, and nothing of it is kept.
 */
void symbols_locate(struct symbol_module *module, const uint64_t *addresses, size_t count,
                    source_visitor *visit, void *context);

/*
 * After the lookups: sentences for the report about the functions that got no name, each with its
 * cause and its fix. There is at most one for each cause. Returns NULL past the last.
 */
const char *symbols_hint(struct symbols *symbols, size_t index);

/* The demangled form of a name, or a copy if it is not mangled. The caller frees it. */
char *symbols_demangle(const char *linkage_name);

/* A demangled name without template arguments, parameters and return type. The caller frees it. */
char *symbols_shorten(const char *name);

/* gcc puts a constructor's or destructor's code under its C2 or D2 name, and makes C1 or D1 an alias. */
void symbols_use_base_variant(char *linkage_name);

#endif
