/* The shim's exports under hidden names, which no other module can displace. */
#ifndef PMCB_SOURCES_HOOKS_H
#define PMCB_SOURCES_HOOKS_H

#include "image/modules.h"

#define HOT __attribute__((aligned(64)))

void hook_enter(void *function, void *call_site);
void hook_exit(void *function, void *call_site);
void counting_enter(void *function, void *call_site);
void counting_exit(void *function, void *call_site);
void handle_request(int kind, const char *text);

#ifdef __x86_64__
#define KEEPS_REGISTERS __attribute__((no_caller_saved_registers, visibility("hidden")))

KEEPS_REGISTERS void late_hook_enter(void);
KEEPS_REGISTERS void late_hook_exit(void);
void late_counting_enter(void);
void late_counting_exit(void);

/* What follows a late exit hook is this, or else a jump. */
static inline bool is_return(uintptr_t ip)
{
    return *(const uint8_t *)ip == 0xc3;
}
#endif

/* Points a module's imports of the hooks straight at ours (binding.c). Runs aside. */
void hooks_bind(const struct module *module);

#endif
