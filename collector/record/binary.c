#include "record/binary.h"

#include <fcntl.h>
#include <gelf.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

/* Our own ELF header, which the linker provides. The shim is built for the same machine. */
extern const ElfW(Ehdr) own_header __asm__("__ehdr_start");

static bool is_executable_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

bool binary_find(const char *command, char path[PATH_MAX])
{
    if (strchr(command, '/'))
        return snprintf(path, PATH_MAX, "%s", command) < PATH_MAX && is_executable_file(path);
    const char *entry = getenv("PATH");
    if (!entry)
        entry = "/bin:/usr/bin";
    for (;; entry++) {
        int length = (int)strcspn(entry, ":");
        if (snprintf(path, PATH_MAX, "%.*s%s%s", length, entry, length ? "/" : "", command) < PATH_MAX &&
            is_executable_file(path))
            return true;
        entry += length;
        if (!*entry)
            return false;
    }
}

static bool changes_privileges(const char *path)
{
    struct stat status;
    struct statvfs mount;
    if (stat(path, &status) != 0 || statvfs(path, &mount) != 0 || (mount.f_flag & ST_NOSUID) ||
        prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
        return false;
    return ((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
           ((status.st_mode & S_ISGID) && status.st_gid != getgid()) ||
           (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0);
}

static bool read_interpreter(int fd, struct binary *binary)
{
    char line[sizeof binary->interpreter] = "";
    if (pread(fd, line, sizeof line - 1, 0) < 2 || line[0] != '#' || line[1] != '!')
        return false;
    const char *start = line + 2 + strspn(line + 2, " \t");
    snprintf(binary->interpreter, sizeof binary->interpreter, "%.*s", (int)strcspn(start, "\r\n"), start);
    return true;
}

static bool has_loader(Elf *elf)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_INTERP)
            return true;
    return false;
}

static bool has_symbol(Elf *elf, Elf_Scn *section, const GElf_Shdr *header, const char *wanted)
{
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(elf, header->sh_link, symbol.st_name);
        if (name && strcmp(name, wanted) == 0)
            return true;
    }
    return false;
}

static void inspect_elf(Elf *elf, struct binary *binary)
{
    GElf_Ehdr file;
    if (!gelf_getehdr(elf, &file))
        return;
    binary->kind = BINARY_ELF;
    binary->is_foreign =
        file.e_machine != own_header.e_machine || file.e_ident[EI_CLASS] != own_header.e_ident[EI_CLASS];
    binary->is_static = !has_loader(elf);
    for (Elf_Scn *section = elf_nextscn(elf, NULL); section; section = elf_nextscn(elf, section)) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header))
            continue;
        binary->has_symtab |= header.sh_type == SHT_SYMTAB;
        if (header.sh_type == SHT_DYNSYM) {
            binary->has_fentry_hooks = has_symbol(elf, section, &header, "__fentry__");
            binary->has_hooks =
                binary->has_fentry_hooks || has_symbol(elf, section, &header, "__cyg_profile_func_enter");
        }
    }
}

struct binary binary_inspect(const char *path)
{
    struct binary binary = {.kind = BINARY_UNREADABLE, .is_privileged = changes_privileges(path)};
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return binary;
    binary.kind = BINARY_OTHER;
    if (read_interpreter(fd, &binary)) {
        binary.kind = BINARY_SCRIPT;
        binary.is_privileged = false; /* the kernel ignores a script's setuid bit */
    } else if (elf_version(EV_CURRENT) != EV_NONE) {
        Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
        inspect_elf(elf, &binary);
        elf_end(elf);
    }
    close(fd);
    return binary;
}
