/* Rewriting the slots through which a module reaches other modules' functions. */
#ifndef PMCB_PATCH_H
#define PMCB_PATCH_H

#include "image/modules.h"

/* One slot. */
struct import {
    const struct module *module;
    const char *name;
    uintptr_t *slot;
    size_t number; /* of its relocation, among those of the PLT */
    bool is_call;  /* it is the PLT's; the program may hold and compare any other as a pointer */
    bool is_data;
    bool is_lazy; /* it may still lead to the loader's resolver */
};

/*
 * Returns what the slot is to hold instead, or 0. For a lazy slot, `*resolved` may be set to where
 * the loader is to store the function's address, which would otherwise overwrite the replacement.
 */
typedef uintptr_t import_replacer(const struct import *import, uintptr_t **resolved);

void patch_imports(const struct module *module, import_replacer *replace);

#endif
