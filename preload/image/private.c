#include "image/private.h"
#include "base/arch.h"
#include "base/environment.h"
#include "common/settings.h"
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

enum { MAX_HEADERS = 24 };

struct elf_start {
    ElfW(Ehdr) file;
    ElfW(Phdr) segments[MAX_HEADERS];
};

static int open_in(const char *root, const char *directory, size_t length, const char *name,
                   struct elf_start *start)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%.*s/%s", root, (int)length, directory, name);
    int fd = (int)SYS(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fd;
    if (SYS(read, fd, start, sizeof *start) == sizeof *start && !memcmp(start, ELFMAG, SELFMAG) &&
        start->file.e_machine == ((const ElfW(Ehdr) *)__ehdr_start)->e_machine &&
        start->file.e_phoff == sizeof start->file && start->file.e_phnum <= MAX_HEADERS)
        return fd;
    SYS(close, fd);
    return -1;
}

/* Beside the C library, where distributions put it, and then where users do. */
static int open_library(const char *name, struct elf_start *start)
{
    const char *libc = libc_module() ? libc_module()->path : "/";
    const char *lists[] = {"/usr/local/lib:/usr/local/lib64",
                           environment_value(process_environment(), "LD_LIBRARY_PATH")};
    size_t libc_length = (size_t)(strrchr(libc, '/') - libc);
    int fd = open_in("", libc, libc_length, name, start);
    fd = fd < 0 ? open_in("/usr", libc, libc_length, name, start) : fd;
    for (unsigned i = 0; i < COUNT_OF(lists); i++) {
        for (const char *next = lists[i]; fd < 0 && next && *next; next += strspn(next, ":")) {
            size_t length = strcspn(next, ":");
            fd = open_in("", next, length, name, start);
            next += length;
        }
    }
    return fd;
}

static bool map_segment(uintptr_t bias, const ElfW(Phdr) * segment, int fd)
{
    uintptr_t skew = segment->p_vaddr % getauxval(AT_PAGESZ), address = bias + segment->p_vaddr;
    if (segment->p_flags & PF_W) /* the reserved memory is writable, and zero where the file has nothing */
        return SYS(pread64, fd, address, segment->p_filesz, segment->p_offset) == (long)segment->p_filesz;
    return SYS(mmap, address - skew, segment->p_filesz + skew,
               PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0), MAP_PRIVATE | MAP_FIXED, fd,
               segment->p_offset - skew) == (long)(address - skew);
}

/* Returns the library's block of thread-local variables, which lies after its segments, or 0. */
static uintptr_t map_library(struct module *library, const struct elf_start *start, int fd)
{
    const ElfW(Phdr) *end = start->segments + start->file.e_phnum, *segment;
    size_t size = 0, local_size = 0;
    for (segment = start->segments; segment < end; segment++) {
        size = most(size, (segment->p_vaddr + segment->p_memsz + 63) & -64UL);
        local_size = segment->p_type == PT_TLS ? segment->p_memsz : local_size;
    }
    if (!(library->bias = (uintptr_t)map_memory(size + local_size)))
        return 0;
    for (segment = start->segments; segment < end; segment++)
        if (segment->p_type == PT_LOAD && !map_segment(library->bias, segment, fd))
            return 0;
    for (segment = start->segments; segment < end; segment++) {
        if (segment->p_type == PT_DYNAMIC)
            dynamic_read(&library->dynamic, library->bias, segment);
        else if (segment->p_type == PT_TLS)
            memcpy((void *)(library->bias + size), (void *)(library->bias + segment->p_vaddr),
                   segment->p_filesz);
    }
    return library->bias + size;
}

/* In place of __tls_get_addr(): where a module's number would be, we store its block. */
static uintptr_t local_address(const uintptr_t block_and_offset[2])
{
    return block_and_offset[0] + block_and_offset[1];
}

static uintptr_t value_of(const struct module *library, const ElfW(Sym) * symbol, import_binder *bind)
{
    const char *name = library->dynamic.strings + symbol->st_name;
    uintptr_t given = !strcmp(name, "__tls_get_addr") ? (uintptr_t)local_address : bind(name);
    return given                           ? given
           : symbol->st_shndx != SHN_UNDEF ? library->bias + symbol->st_value
                                           : libc_function(name);
}

static bool relocate(const struct module *library, const ElfW(Rela) * relocation, uintptr_t locals,
                     import_binder *bind)
{
    const ElfW(Sym) *symbol = relocation_symbol(&library->dynamic, relocation);
    uintptr_t *slot = (uintptr_t *)(library->bias + relocation->r_offset),
              addend = (uintptr_t)relocation->r_addend;
    switch (ELF64_R_TYPE(relocation->r_info)) {
    case RELOCATION(RELATIVE, RELATIVE):
        *slot = library->bias + addend;
        return true;
    case CALL_SLOT:
    case GOT_SLOT:
    case DATA_SLOT:
        *slot = value_of(library, symbol, bind) + addend;
        return true;
    case RELOCATION(DTPMOD64, TLS_DTPMOD):
        *slot = locals;
        return true;
    case RELOCATION(DTPOFF64, TLS_DTPREL):
        *slot = symbol->st_value + addend;
        return true;
    case RELOCATION(TLSDESC, TLSDESC):
        slot[0] = (uintptr_t)describe_fixed_local;
        slot[1] = locals + symbol->st_value + addend;
        return true;
    default:
        return !ELF64_R_TYPE(relocation->r_info);
    }
}

static void add_bias(uintptr_t *slot, void *library)
{
    *slot += ((const struct module *)library)->bias;
}

bool private_load(struct module *library, const char *name, import_binder *bind)
{
    struct elf_start start = {0};
    int fd = open_library(name, &start);
    if (fd < 0)
        return false;
    uintptr_t locals = map_library(library, &start, fd);
    SYS(close, fd);
    const struct dynamic *dynamic = &library->dynamic;
    bool is_whole = locals && dynamic->symbols;
    for (ptrdiff_t i = -(ptrdiff_t)dynamic->relative_count; is_whole && i < (ptrdiff_t)dynamic->pointer_count;
         i++)
        is_whole = relocate(library, &dynamic->pointers[i], locals, bind);
    for (size_t i = 0; is_whole && i < dynamic->call_count; i++)
        is_whole = relocate(library, &dynamic->calls[i], locals, bind);
    dynamic_visit_packed(dynamic, library->bias, add_bias, library);
    return is_whole;
}

void *private_symbol(const struct module *library, const char *name)
{
    const ElfW(Sym) *symbol = dynamic_find(&library->dynamic, name);
    return symbol ? (void *)(library->bias + symbol->st_value) : NULL;
}
