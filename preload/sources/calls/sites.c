/* Which of a module's imports are wrapped, and how. */
#include "base/arch.h"
#include "common/names.h"
#include "image/addresses.h"
#include "image/imports.h"
#include "image/stubs.h"
#include "sources/calls/bytes.h"
#include "sources/calls/calls.h"
#include "sources/calls/locks.h"
#include "state/map.h"
#include "state/process.h"
#include <string.h>
#include <strings.h>

enum { LONGEST_TWIN = 64, LOADERS_RESOLVER = 2 };

/* How a site's function is bound, and the module without which the site is of no use. */
struct site_binding {
    uintptr_t *call_slots;
    size_t number;
    const struct module *owner;
    unsigned loads;
} site_bindings[MAX_SITES];
_Static_assert(sizeof *site_bindings == BINDING_BYTES &&
                   offsetof(struct site_binding, number) == BINDING_NUMBER,
               "assembly relies on these");

escape_handler *on_escape;
static unsigned site_count;

static unsigned groups;
static struct patterns wanted;

static void add_default_groups(void)
{
    struct patterns defaults;
    patterns_read(&defaults, setting_table[SETTING_CALLS].fallback);
    for (unsigned i = 0; i < defaults.count; i++)
        groups |= call_group(defaults.items[i]);
}

void calls_start(escape_handler *handler)
{
    const char *given = process.settings.text[SETTING_CALLS];
    on_escape = handler;
    known_calls_index();
    patterns_read(&wanted, given ? given : setting_table[SETTING_CALLS].fallback);
    unsigned kept = 0;
    for (unsigned i = 0; i < wanted.count; i++) {
        const char *item = wanted.items[i];
        if (*item == '+') {
            add_default_groups();
            item++;
        }
        groups |= call_group(item);
        if (call_is_declined(item))
            notice("PMCB_CALLS: %.100s cannot be wrapped safely, so it is not counted; name its caller or "
                   "callee",
                   item);
        else if (!call_group(item) && strcasecmp(item, "none") != 0)
            wanted.items[kept++] = item;
    }
    wanted.count = kept;
}

/* read for __read_chk, open for __open64_2, preadv2 for preadv64v2. */
static const char *plain_name(const char *name, char plain[LONGEST_TWIN])
{
    size_t length = strnlen(name, LONGEST_TWIN);
    if (length == LONGEST_TWIN || length < 5)
        return name;
    size_t suffix = !strcmp(name + length - 4, "_chk") ? 4 : !strcmp(name + length - 2, "_2") ? 2 : 0;
    size_t prefix = suffix && length > 2 + suffix && !strncmp(name, "__", 2) ? 2 : 0;
    length -= prefix ? prefix + suffix : 0;
    memcpy(plain, name + prefix, length);
    plain[length] = '\0';
    if (length > 4 && !strcmp(plain + length - 4, "64v2"))
        memcpy(plain + length - 4, "2", 2);
    else if (length > 2 && !strcmp(plain + length - 2, "64"))
        plain[length - 2] = '\0';
    return strcmp(plain, name) ? plain : name;
}

static uintptr_t stub_of(const struct site *site)
{
    return (uintptr_t)site_stubs + (uintptr_t)(site - sites) * STUB_BYTES;
}

static bool is_stale(const struct site *site)
{
    const struct site_binding *binding = &site_bindings[site - sites];
    return binding->owner && (!binding->owner->high || binding->owner->loads != binding->loads);
}

/* One that serves already, else one of that name whose module is gone, else a new one, else any that is gone.
 */
static struct site *place_for(const struct site *site)
{
    struct site *namesake = NULL, *spare = NULL;
    for (struct site *known = sites; known < sites + site_count; known++) {
        bool is_namesake = known->name_hash == site->name_hash;
        if (is_stale(known))
            *(is_namesake ? &namesake : &spare) = known;
        else if (is_namesake && known->slot == site->slot && (site->slot || known->target == site->target))
            return known;
    }
    return namesake ? namesake : site_count < MAX_SITES - 1 ? &sites[site_count] : spare;
}

static struct site *add_site(struct site site, const struct import *import)
{
    struct site *place = place_for(&site);
    const struct module *owner = import->is_lazy ? import->module : site.definer;
    if (place && place->name_hash == site.name_hash)
        site.name = place->name;
    else if (!place || !(site.name = pool_copy_text(site.name, strnlen(site.name, MAX_TEXT_BYTES - 1)))) {
        notice("PMCB_CALLS matches more than %d imports, and the rest are not counted; narrow it", MAX_SITES);
        return NULL;
    }
    site_count += place == &sites[site_count];
    site_bindings[place - sites] = (struct site_binding){import->module->dynamic.call_slots, import->number,
                                                         owner, owner ? owner->loads : 0};
#ifdef STUB_BINDS_LAZILY
    if (import->is_lazy && import->module->dynamic.call_slots[LOADERS_RESOLVER])
        site.target = stub_of(place) + STUB_BINDS_LAZILY;
#endif
    site.replaces_pointer = !import->is_call || (place->replaces_pointer && place->target == site.target);
    *place = site;
    return place;
}

uintptr_t pointer_stub(const char *name)
{
    char buffer[LONGEST_TWIN];
    const char *plain = plain_name(name, buffer);
    for (const struct site *site = sites; site < sites + site_count; site++)
        if (site->replaces_pointer && site->definer->is_initial && !strcmp(site->name, plain))
            return stub_of(site);
    return 0;
}

/* Start-up code has a few entries in the PLT all the same. */
static bool was_built_without_plt(const struct module *module)
{
    const struct dynamic *dynamic = &module->dynamic;
    for (size_t i = 0; i < dynamic->call_count; i++) {
        const char *name = dynamic->strings + relocation_symbol(dynamic, &dynamic->calls[i])->st_name;
        if (name[0] && strncmp(name, "__", 2) != 0 && strcmp(name, "abort") != 0)
            return false;
    }
    return true;
}

/*
 * A pointer to a wrapped function is the stub's address in every module that imports it, but not in
 * the module that defines it, which may compare the two. So pointers stay as they are if that module
 * knows the address. A glob leaves them alone too, except where every call goes through one.
 */
static bool may_replace_pointer(const struct import *import, const struct module *definer, enum match match)
{
    if (!definer || !(dynamic_find(&definer->dynamic, import->name) || definer->path[0] != '/'))
        return false; /* the address of an executable's own PLT entry, which is patched already */
    if (definer == all_modules)
        return false;
    if (definer->is_runtime)
        return true;
    if (match != MATCHES_NAME && (import->is_data || !was_built_without_plt(import->module)))
        return false;
    if (!module_takes_address(definer, *import->slot))
        return true;
    if (match == MATCHES_NAME && import->module != definer)
        notice("calls of %.100s through a pointer are not counted, as its library may compare that pointer",
               import->name);
    return false;
}

/* Some calls that are not counted still matter: they escape, write markers or let go of a lock. */
static bool must_be_heard(const struct site *site)
{
    return site->escape || site->traits & (WRITES | WRITES_VECTOR) ||
           (site->subject == RELEASE && (groups & GROUP_LOCK || wanted.count));
}

/* `is_chosen` if the user asked for this very function, and so for the path of its every call. */
static void choose_entry(struct site *site, bool takes_registers, bool is_chosen)
{
    bool is_tried =
        site->subject && site->subject <= LAST_TRIED_LOCK && site->definer->is_libc && locks_find_tries();
    site->traits |= is_tried ? TRIED_FIRST : 0;
    if (!takes_registers)
        site->entry = wrap_any;
    else if (is_tried && !is_chosen && process.settings.every != 1)
        site->entry = wrap_lock;
    else
        site->entry = site->subject == RELEASE && !site->is_counted ? wrap_release : wrap_registers;
}

static uintptr_t wrap_import(const struct import *import, uintptr_t **resolved)
{
    char buffer[LONGEST_TWIN];
    bool is_cxx = import->name[0] == '_' && import->name[1] == 'Z';
    if (is_shim_code(*import->slot) || (is_cxx && !wanted.count && !rules.any && !bytes_are_wanted(ASKS_1)))
        return 0;
    const char *plain = plain_name(import->name, buffer);
    const struct known_call *known = known_call(import->name) ?: known_call(plain);
    if (!known && !wanted.count && !rules.any)
        return 0;
    const struct module *definer = import->is_lazy ? module_defining(import->name) : module_at(*import->slot);
    if (plain != import->name && !(definer && definer->is_libc) && !known)
        plain = import->name;

    struct function_names names;
    function_names_find(&names, plain, import->name);
    enum match match = patterns_match(&wanted, &names);
    struct site site = {.target = *import->slot, .name = plain, .definer = definer, .rule = rule_for(&names)};
    site.bytes = known && bytes_are_wanted(known->bytes) ? known->bytes : NO_BYTES;
    site.is_counted = !call_is_declined(plain) && !stubs_hook(definer, import->name) && !site.rule.skip &&
                      (match || site.rule.is_named || site.bytes || (known && known->group & groups));
    if (known && definer && (definer->is_runtime || known->escape)) {
        site.traits = known->traits;
        site.escape = known->escape;
        site.subject = known->subject;
    }
    if ((!site.is_counted && !must_be_heard(&site)) ||
        (!import->is_call &&
         !may_replace_pointer(import, definer, site.rule.is_named || known ? MATCHES_NAME : match)))
        return 0;

    bool takes_registers = known && known->group && definer && definer->is_runtime &&
                           strcmp(import->name, "__recvfrom_chk") != 0;
    choose_entry(&site, takes_registers,
                 match || site.rule.is_named || site.rule.exact || site.rule.triggers);
    site.slot = import->is_lazy ? import->slot : NULL;
    site.name_hash = hash_text(plain, strlen(plain));
    site.rule.exact |= site.traits & ALWAYS_READ;
    site.needs_reading = site.rule.exact || site.rule.triggers;
    struct site *added = add_site(site, import);
    if (added && import->is_lazy)
        *resolved = &added->target;
    return added ? stub_of(added) : 0;
}

void calls_patch(struct module *module)
{
    if (module->path[0] == '/' && !strstr(module->path, "/ld-linux"))
        patch_imports(module, wrap_import);
}

static void call_argument(void (*function)(void))
{
    function();
}

void (*calibration_stub(void))(void (*)(void))
{
    struct site *site = &sites[MAX_SITES - 1];
    *site = (struct site){
        .entry = wrap_registers, .target = (uintptr_t)call_argument, .name = "", .is_counted = true};
    return (void (*)(void (*)(void)))stub_of(site);
}
