#include "image/modules.h"
#include "base/arch.h"
#include "base/hash.h"
#include "common/module_names.h"
#include "common/system.h"
#include <dlfcn.h>
#include <string.h>
#include <sys/auxv.h>

struct module *_Atomic all_modules;
bool modules_are_complete;
_Atomic uint32_t module_generation;
_Atomic bool modules_may_have_changed;

static const struct module_watcher *watcher;

/* A thread that is gone may hold the loader's lock. It is known to be free once the loader changes its list.
 */
static _Atomic uint64_t list_at_fork;

/* New in glibc 2.35. It knows a module from when it is relocated. */
int find_object(void *address, void *result) __asm__("_dl_find_object")
    __attribute__((weak, visibility("default")));

const struct module *module_at(uintptr_t address)
{
    for (const struct module *module = all_modules; module; module = module->next)
        if (address >= module->low && address < module->high)
            return module;
    return NULL;
}

bool was_in_unloaded_module(uintptr_t address)
{
    for (const struct module *module = all_modules; module; module = module->next)
        if (!module->high && address >= module->low && address < module->high_before_scan)
            return !module_at(address);
    return false;
}

const struct module *module_defining(const char *name)
{
    for (const struct module *module = all_modules; module; module = module->next)
        if (module->high && module->path[0] == '/' && dynamic_find(&module->dynamic, name))
            return module;
    return NULL;
}

const struct module *libc_module(void)
{
    const struct module *module = all_modules;
    while (module && !module->is_libc)
        module = module->next;
    return module;
}

uintptr_t function_behind_stub(uintptr_t address)
{
    static uintptr_t last_stub = UINTPTR_MAX; /* stubs precede the program's code */
    const struct module *program = all_modules;
    if (!program || program->bias || address > last_stub)
        return address;
    uintptr_t last = 0;
    for (size_t i = 0; i < program->dynamic.call_count; i++) {
        const ElfW(Sym) *stub = relocation_symbol(&program->dynamic, &program->dynamic.calls[i]);
        last = stub->st_shndx == SHN_UNDEF ? most(last, stub->st_value) : last;
        if (stub->st_shndx != SHN_UNDEF || stub->st_value != address)
            continue;
        const char *name = program->dynamic.strings + stub->st_name;
        const struct module *definer = module_defining(name);
        const ElfW(Sym) *symbol = definer ? dynamic_find(&definer->dynamic, name) : NULL;
        return symbol && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC ? definer->bias + symbol->st_value
                                                                    : address;
    }
    last_stub = last;
    return address;
}

uintptr_t libc_function(const char *name)
{
    const struct module *libc = libc_module();
    const ElfW(Sym) *symbol = libc ? dynamic_find(&libc->dynamic, name) : NULL;
    if (!symbol)
        return 0;
    uintptr_t address = libc->bias + symbol->st_value;
    return ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC
               ? ((uintptr_t(*)(uint64_t))address)(getauxval(AT_HWCAP))
               : address;
}

static void find_build_id(struct module *module, const ElfW(Phdr) * notes)
{
    size_t align = notes->p_align == 8 ? 8 : 4;
    const uint8_t *next = (const uint8_t *)(module->bias + notes->p_vaddr), *end = next + notes->p_memsz;
    while (next + sizeof(ElfW(Nhdr)) <= end) {
        const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)next;
        const uint8_t *contents = next + ((sizeof *note + note->n_namesz + align - 1) & -align);
        next = contents + ((note->n_descsz + align - 1) & -align);
        if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 && !memcmp(note + 1, "GNU", 4) &&
            note->n_descsz <= sizeof module->build_id && next <= end) {
            module->build_id_size = note->n_descsz;
            memcpy(module->build_id, contents, note->n_descsz);
        }
    }
}

static void read_headers(struct module *module, const struct dl_phdr_info *info)
{
    *module = (struct module){.low = UINTPTR_MAX,
                              .bias = info->dlpi_addr,
                              .headers = info->dlpi_phdr,
                              .header_count = info->dlpi_phnum};
    module->loaded_as = info->dlpi_name;
    module->loader_name = hash_text(info->dlpi_name, strlen(info->dlpi_name));
    for (const ElfW(Phdr) *header = module->headers; header < module->headers + module->header_count;
         header++) {
        if (header->p_type == PT_LOAD) {
            module->low = least(module->low, module->bias + header->p_vaddr);
            module->high = most(module->high, module->bias + header->p_vaddr + header->p_memsz);
        } else if (header->p_type == PT_NOTE) {
            find_build_id(module, header);
        } else if (header->p_type == PT_DYNAMIC) {
            dynamic_read(&module->dynamic, module->bias, header);
        }
    }
}

static bool is_named(const char *path, const char *prefix)
{
    const char *slash = strrchr(path, '/');
    return !strncmp(slash ? slash + 1 : path, prefix, strlen(prefix));
}

static void classify(struct module *module)
{
    module->is_shim = module->low == (uintptr_t)__ehdr_start;
    module->is_libc = is_named(module->path, "libc.so");
    module->is_runtime = module->is_shim || module_is_runtime(module->path);
    module->is_initial = !modules_are_complete;
}

static bool is_same_build(const struct module *a, const struct module *b)
{
    return a->loader_name == b->loader_name && a->build_id_size == b->build_id_size &&
           !memcmp(a->build_id, b->build_id, a->build_id_size);
}

struct scan {
    unsigned number;
    bool all_relocated, after_unloading;
};

void module_note_change(const struct module *known, const void *place)
{
    struct module *module = (struct module *)known;
    module->witness = place;
    memcpy(&module->witness_value, place, sizeof module->witness_value);
}

/* The loader's list looks the same if it was unloaded and came back to the same place. */
static bool has_stayed(const struct module *module, const struct module *found)
{
    return module->low == found->low && module->high == found->high && is_same_build(module, found) &&
           (module->witness ? !memcmp(module->witness, &module->witness_value, sizeof module->witness_value)
                            : found->build_id_size);
}

static void place(struct module *module, const struct module *found)
{
    module->loads += module->witness || module->low != found->low || !module->high;
    module->witness = NULL;
    module->high = 0;
    module->bias = found->bias;
    module->loaded_as = found->loaded_as;
    module->headers = found->headers;
    module->dynamic = found->dynamic;
    module->is_patched = false;
    module->low = found->low;
    module->high = found->high;
}

static struct module *add_module(struct module *found, const char *name, const struct scan *scan)
{
    char path[PATH_MAX];
    module_find_file(found, name, path);

    struct module *_Atomic *link = &all_modules, *module;
    for (; (module = *link); link = (struct module * _Atomic *)&module->next) {
        if (module->scan != scan->number && is_same_build(module, found) && !strcmp(module->path, path) &&
            (found->build_id_size || module->file_time == found->file_time)) {
            place(module, found);
            return module;
        }
    }
    size_t path_size = strlen(path) + 1;
    if (!(module = pool_allocate(sizeof *module + path_size)))
        return NULL;
    *module = *found;
    module->path = memcpy(module + 1, path, path_size);
    classify(module);
    watcher->added(module);
    *link = module;
    return module;
}

static int find_module(struct dl_phdr_info *info, size_t size, void *argument)
{
    const struct scan *scan = argument;
    struct module found, *module = all_modules;
    (void)size;
    while (module && !(module->high && module->headers == info->dlpi_phdr))
        module = module->next;
    if (!module || (scan->after_unloading && !module->is_initial)) {
        read_headers(&found, info);
        if (module && has_stayed(module, &found))
            module->loaded_as = found.loaded_as;
        else
            module = add_module(&found, info->dlpi_name, scan);
    }
    if (module)
        module->scan = scan->number;
    return 0;
}

static bool is_relocated(const struct module *module, const struct scan *scan)
{
    uint64_t result[16];
    return scan->all_relocated || (find_object && find_object((void *)module->low, result) == 0);
}

/* Called for the first module only, so that the loader's lock keeps the list still, and other scans out. */
static int scan_locked(struct dl_phdr_info *info, size_t size, void *argument)
{
    static unsigned long long loads, unloads;
    static unsigned scans;
    struct scan scan = {++scans, *(bool *)argument, info->dlpi_subs != unloads};
    (void)size;
    if (info->dlpi_adds != loads || scan.after_unloading) {
        dl_iterate_phdr(find_module, &scan);
        for (struct module *module = all_modules; module; module = module->next) {
            module->high_before_scan = module->high;
            if (module->scan != scan.number)
                module->high = 0;
        }
    }
    if (scan.after_unloading)
        watcher->unloaded();
    loads = info->dlpi_adds;
    unloads = info->dlpi_subs;
    for (struct module *module = all_modules; module; module = module->next)
        if (module->high && !module->is_patched && is_relocated(module, &scan))
            watcher->placed(module);
    for (struct module *module = all_modules; module; module = module->next) {
        if (module->high && !module->is_patched && is_relocated(module, &scan)) {
            module->is_patched = true;
            watcher->relocated(module);
        }
    }
    return 1;
}

static uint64_t hash_loaders_list(void)
{
    uint64_t hash = 1;
    for (const struct link_map *entry = _r_debug.r_map; entry; entry = entry->l_next)
        hash = hash_step(hash_step(hash, (uintptr_t)entry), entry->l_addr);
    return hash;
}

void modules_after_fork(void)
{
    list_at_fork = hash_loaders_list();
}

void modules_scan(bool all_relocated)
{
    /* Otherwise we may have been called from the allocator, in the middle of the loader's work. */
    if (!all_relocated && all_modules && _r_debug.r_state != RT_CONSISTENT)
        return;
    modules_may_have_changed = false;
    if (list_at_fork && !all_relocated && hash_loaders_list() == list_at_fork)
        return;
    list_at_fork = 0;
    dl_iterate_phdr(scan_locked, &all_relocated);
}

void modules_start(const struct module_watcher *given)
{
    watcher = given;
    modules_scan(false);
}

static void scan_aside(struct thread *thread, void *unused)
{
    (void)thread, (void)unused;
    modules_scan(false);
}

void modules_rescan(struct thread *thread)
{
    run_aside(thread, scan_aside, NULL);
}
