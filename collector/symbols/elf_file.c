#include "symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/memory.h"

/* Through /proc, it is the file that was looked at even if `path` has been pointed elsewhere since. */
static int open_for_reading(int handle, const char *path)
{
    char same_file[32];
    snprintf(same_file, sizeof same_file, "/proc/self/fd/%d", handle);
    int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, fd = open(same_file, flags);
    if (fd < 0 && errno == ENOENT)
        fd = open(path, flags);
    return fd < 0 ? -errno : fd;
}

int elf_file_open(struct elf_file *file, const char *path)
{
    *file = (struct elf_file){.fd = -1};
    /* Look first: merely opening a device can have effects, and the collector may be root. */
    int handle = open(path, O_PATH | O_CLOEXEC);
    if (handle < 0)
        return -errno;
    bool is_regular = fstat(handle, &file->status) == 0 && S_ISREG(file->status.st_mode);
    int fd = is_regular ? open_for_reading(handle, path) : -ENOEXEC;
    close(handle);
    return fd < 0 ? fd : elf_file_adopt(file, fd);
}

int elf_file_adopt(struct elf_file *file, int fd)
{
    *file = (struct elf_file){.fd = fd};
    elf_version(EV_CURRENT);
    if (fstat(fd, &file->status) == 0 && S_ISREG(file->status.st_mode) && file->status.st_size > 0)
        file->elf = elf_begin(fd, ELF_C_READ, NULL);
    if (elf_kind(file->elf) == ELF_K_ELF)
        return 0;
    elf_end(file->elf);
    close(fd);
    *file = (struct elf_file){.fd = -1};
    return -ENOEXEC;
}

int elf_file_adopt_image(struct elf_file *file, char *image, size_t size)
{
    elf_version(EV_CURRENT);
    *file = (struct elf_file){.elf = elf_memory(image, size), .fd = -1, .image = image};
    if (elf_kind(file->elf) == ELF_K_ELF)
        return 0;
    elf_file_close(file);
    return -ENOEXEC;
}

int elf_file_open_vdso(struct elf_file *file)
{
    *file = (struct elf_file){.fd = -1};
    const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR); // NOLINT(performance-no-int-to-ptr)
    if (!header)
        return -ENOENT;
    /* The kernel maps the whole file, and its section headers come last. */
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    return elf_file_adopt_image(file, memcpy(xmalloc(size), header, size), size);
}

void elf_file_finish_reading(struct elf_file *file)
{
    if (!file->elf || file->fd < 0)
        return;
    elf_cntl(file->elf, ELF_C_FDDONE);
    close(file->fd);
    file->fd = -1;
}

void elf_file_close(struct elf_file *file)
{
    elf_file_finish_reading(file);
    elf_end(file->elf);
    free(file->image);
    *file = (struct elf_file){.fd = -1};
}

struct build_id elf_file_build_id(const struct elf_file *file)
{
    const void *bytes = NULL;
    ssize_t size = file->elf ? dwelf_elf_gnu_build_id(file->elf, &bytes) : 0;
    return (struct build_id){bytes, size > 0 ? (size_t)size : 0};
}

bool elf_file_has_build_id(const struct elf_file *file, struct build_id id)
{
    struct build_id own = elf_file_build_id(file);
    return id.size > 0 && own.size == id.size && memcmp(own.bytes, id.bytes, id.size) == 0;
}

bool elf_file_was_modified(const struct elf_file *file)
{
    struct stat now;
    if (!file->elf || file->fd < 0)
        return false;
    return fstat(file->fd, &now) != 0 || now.st_size != file->status.st_size ||
           now.st_mtim.tv_sec != file->status.st_mtim.tv_sec ||
           now.st_mtim.tv_nsec != file->status.st_mtim.tv_nsec;
}

bool elf_file_imports(const struct elf_file *file, const char *name)
{
    GElf_Shdr header;
    GElf_Sym symbol;
    Elf_Data *symbols = elf_file_contents(file, ".dynsym", &header);
    for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++)
        if (symbol.st_shndx == SHN_UNDEF &&
            strcmp(elf_strptr(file->elf, header.sh_link, symbol.st_name) ?: "", name) == 0)
            return true;
    return false;
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
    size_t names;
    if (!file->elf || elf_getshdrstrndx(file->elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (!gelf_getshdr(section, header) || header->sh_type == SHT_NOBITS)
            continue;
        const char *found = elf_strptr(file->elf, names, header->sh_name);
        if (found && strcmp(found, name) == 0)
            return section;
    }
    return NULL;
}

Elf_Data *elf_file_contents(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
    Elf_Data *data = elf_getdata(elf_file_section(file, name, header), NULL);
    return data && data->d_buf ? data : NULL;
}
