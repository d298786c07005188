/* The stubs of a module (include/stubs.h), and the jumps to them that are written over its functions. */
#ifndef PMCB_IMAGE_STUBS_H
#define PMCB_IMAGE_STUBS_H

#include "image/plans.h"
#include "image/stub_code.h"

/* What became of a function of the plan. Other values are the plan's own reasons to decline it. */
enum verdict { NOT_CHOSEN, HOOKED = 0x80, HOOKED_BY_NAME, CODE_DIFFERS, OUT_OF_REACH, FORGES_RETURN };

struct stubs {
    struct plan plan;
    const char *plan_path;
    uint32_t first_number;
    uint8_t *verdicts; /* for each function of the plan */
    uint32_t *offsets; /* of their slots, and then of the end */
    uintptr_t address; /* while the module is loaded and patched */
    bool is_reported;
};

static inline bool is_hooked(uint8_t verdict)
{
    return verdict == HOOKED || verdict == HOOKED_BY_NAME;
}

/* Runs aside, before the module does. Hooks the functions so marked. Returns NULL, or why none is. */
const char *stubs_install(const struct module *module, void (*entry)(void));

/* The index in the plan of the function that holds `address`, or -1. */
long stubs_find_function(const struct module *module, uintptr_t address);

/* Whether the function that the module exports by this name is hooked, and so must not be counted again. */
bool stubs_hook(const struct module *module, const char *name);

/* For an address in a stub, the start of its function. Any other is returned as it is. */
uintptr_t stubs_origin(uintptr_t address);

#endif
