/*
 * Libraries that the shim loads for itself. dlopen() would call the program's allocator, bring in
 * dependencies that displace the program's own, and show all of them to its sanitizers.
 */
#ifndef PMCB_IMAGE_PRIVATE_H
#define PMCB_IMAGE_PRIVATE_H

#include "image/modules.h"

/* What an import is to be bound to, or 0 for the library's own definition or else the C library's. */
typedef uintptr_t import_binder(const char *name);

/* Runs aside. Runs no constructors. The library has one set of thread-local variables, so calls need a lock.
 */
bool private_load(struct module *library, const char *name, import_binder *bind);

void *private_symbol(const struct module *library, const char *name);

#endif
