#include "common/event_libpfm.h"
#include <dlfcn.h>
#include <stdbool.h>

static bool load(struct libpfm *pfm)
{
    void *library = dlopen("libpfm.so.4", RTLD_NOW | RTLD_LOCAL);
#define X(name) &&(pfm->name = dlsym(library, "pfm_" #name))
    if (library FOR_EACH_LIBPFM_FUNCTION(X)) {
#undef X
        pfm->initialize(); /* if this fails, every later call says so */
        return true;
    }
    dlerror(); /* or the program would find our error */
    return false;
}

const struct libpfm *libpfm_load(void)
{
    static struct libpfm pfm;
    static bool was_tried, is_loaded;
    if (!was_tried)
        is_loaded = load(&pfm);
    was_tried = true;
    return is_loaded ? &pfm : NULL;
}
