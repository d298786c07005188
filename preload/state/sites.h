/* A site is one wrapped library function. Its address is the key of its frames. */
#ifndef PMCB_STATE_SITES_H
#define PMCB_STATE_SITES_H

#include "base/layout.h"
#include "state/rules.h"

struct site {
    void (*entry)(void);
    uintptr_t target;
    uintptr_t *slot; /* if it is bound lazily; other sites serve every slot with their target */
    const char *name;
    uint64_t name_hash;
    const struct module *definer;
    struct rule rule;
    uint8_t traits, escape, subject, bytes;
    bool is_counted;
    bool replaces_pointer; /* its stub stands for the function wherever the program takes its address */
    bool needs_reading;    /* at every call */
};
_Static_assert(sizeof(struct site) == SITE_BYTES && offsetof(struct site, target) == SITE_TARGET &&
                   offsetof(struct site, slot) == SITE_SLOT,
               "assembly relies on these");

extern struct site sites[MAX_SITES];

static inline bool is_site(uintptr_t key)
{
    return key - (uintptr_t)sites < sizeof sites;
}

/* Stub i leads to sites[i].entry. */
extern const uint8_t site_stubs[] __attribute__((visibility("hidden")));

/* The function that a pointer stands for, which may be a stub's address. */
static inline uintptr_t wrapped_function(uintptr_t pointer)
{
    size_t index = (pointer - (uintptr_t)site_stubs) / STUB_BYTES;
    return index < MAX_SITES && !sites[index].slot ? sites[index].target : pointer;
}

#endif
