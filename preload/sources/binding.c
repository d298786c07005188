/* Binding the hooks ourselves saves a check, and reaches plugins that RTLD_DEEPBIND gave the C library's. */
#include "base/arch.h"
#include "control/tiers.h"
#include "image/imports.h"
#include "sources/hooks.h"
#include <string.h>

static bool is_meant_for_us(const struct import *import)
{
    const struct module *first = module_defining(import->name), *bound = module_at(*import->slot);
    return first && first->is_shim && !dynamic_find(&import->module->dynamic, import->name) &&
           (import->is_lazy || (bound && (bound->is_shim || bound->is_libc)));
}

static uintptr_t hook_for(const struct import *import, uintptr_t **resolved)
{
    static const struct {
        const char *name;
        void *measuring, *counting;
    } hooks[] = {
        {"__cyg_profile_func_enter", hook_enter, counting_enter},
        {"__cyg_profile_func_exit", hook_exit, counting_exit},
#ifdef __x86_64__
        {"__fentry__", late_hook_enter, late_counting_enter},
        {"pmcb_return", late_hook_exit, late_counting_exit},
#endif
    };
    (void)resolved;
    for (unsigned i = 0; i < COUNT_OF(hooks); i++)
        if (!strcmp(import->name, hooks[i].name) && is_meant_for_us(import))
            return (uintptr_t)(process.settings.counts_tiny_compiled ? hooks[i].counting
                                                                     : hooks[i].measuring);
    return 0;
}

void hooks_bind(const struct module *module)
{
    patch_imports(module, hook_for);
}
