/* Which file a module was loaded from. */
#include "common/system.h"
#include "image/modules.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

/* A line of /proc/self/maps. */
struct mapping_line {
    char text[PATH_MAX + 128];
    uint64_t inode;
    char *path;
};

static bool starts_with(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

static void drop_deleted(char *path)
{
    size_t length = strlen(path), suffix = strlen(" (deleted)");
    if (length > suffix && !strcmp(path + length - suffix, " (deleted)"))
        path[length - suffix] = '\0';
}

/* start-end permissions offset device inode path */
static bool maps_file_at(struct mapping_line *line, uintptr_t address)
{
    char *at;
    if (strtoul(line->text, &at, 16) > address || *at != '-' || strtoul(at + 1, &at, 16) <= address)
        return false;
    for (int field = 0; field < 3 && at; field++)
        at = strchr(at + 1, ' ');
    line->inode = at ? strtoul(at, &at, 10) : 0;
    line->path = at ? at + strspn(at, " ") : NULL;
    return line->path && line->inode && *line->path == '/';
}

static bool find_mapping(struct mapping_line *line, uintptr_t address)
{
    char block[2048] = "";
    size_t used = 0;
    bool is_found = false;
    int fd = open_plainly("/proc/self/maps", O_RDONLY);
    for (long size; fd >= 0 && !is_found && (size = SYS(read, fd, block, sizeof block)) > 0;) {
        for (long i = 0; i < size && !is_found; i++) {
            line->text[used] = (char)(block[i] == '\n' ? '\0' : block[i]);
            is_found = block[i] == '\n' && maps_file_at(line, address);
            used = block[i] == '\n' ? 0 : least(used + 1, sizeof line->text - 1);
        }
    }
    if (fd >= 0)
        SYS(close, fd);
    return is_found;
}

static bool leads_to(const char *path, uint64_t inode)
{
    struct stat status = {0};
    return SYS(newfstatat, AT_FDCWD, path, &status, 0) == 0 && status.st_ino == inode;
}

static bool names_descriptor(const char *name)
{
    return starts_with(name, "/proc/") || starts_with(name, "/dev/fd/");
}

/* The loader's base name is kept where it can be: users know libz.so.1, not libz.so.1.2.13. */
static void ask_kernel(char path[PATH_MAX], const struct module *module, const char *name)
{
    struct mapping_line line;
    if (!find_mapping(&line, module->low) || (!names_descriptor(name) && leads_to(path, line.inode)))
        return;
    drop_deleted(line.path);
    const char *base = strrchr(path, '/') ?: "";
    char beside[PATH_MAX];
    snprintf(beside, sizeof beside, "%.*s%s", (int)(strrchr(line.path, '/') - line.path), line.path, base);
    snprintf(path, PATH_MAX, "%s", leads_to(beside, line.inode) ? beside : line.path);
}

static void find_path(char path[PATH_MAX], const struct module *module, const char *name)
{
    long length = 0;
    if (module->low == getauxval(AT_SYSINFO_EHDR)) {
        snprintf(path, PATH_MAX, "[vdso]");
        return;
    }
    /* With no AT_BASE the loader itself was run, and it is what /proc names. */
    if (!name[0] && getauxval(AT_BASE) &&
        (length = SYS(readlinkat, AT_FDCWD, "/proc/self/exe", path, PATH_MAX - 1)) > 0) {
        path[length] = '\0';
        drop_deleted(path);
        return;
    }
    name = name[0] ? name : (const char *)getauxval(AT_EXECFN);
    length = name[0] == '/' ? 0 : SYS(getcwd, path, PATH_MAX / 2);
    size_t used = length > 0 ? (size_t)length - 1 : 0;
    snprintf(path + used, PATH_MAX - used, "%s%s", used ? "/" : "", name + (starts_with(name, "./") ? 2 : 0));
    /* The directory may have changed since, and a descriptor means nothing to another process. */
    if (name[0] != '/' || names_descriptor(name))
        ask_kernel(path, module, name);
}

void module_find_file(struct module *module, const char *name, char path[PATH_MAX])
{
    struct stat status = {0};
    find_path(path, module, name);
    bool is_program = !name[0] && getauxval(AT_BASE);
    if (SYS(newfstatat, AT_FDCWD, is_program ? "/proc/self/exe" : path, &status, 0) < 0)
        SYS(newfstatat, AT_FDCWD, names_descriptor(name) ? name : path, &status, 0);
    module->file_size = (uint64_t)status.st_size;
    module->file_time = nanoseconds(status.st_mtim);
}

const char *module_readable_path(const struct module *module)
{
    struct stat status;
    bool is_gone =
        names_descriptor(module->loaded_as) && SYS(newfstatat, AT_FDCWD, module->path, &status, 0) < 0;
    return is_gone ? module->loaded_as : module->path;
}
