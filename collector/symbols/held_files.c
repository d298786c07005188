#include "symbols/held_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/tables.h"
#include "format.h"
#include "symbols/debug_file.h"
#include "symbols/identity.h"

enum { NOT_HELD = -1, SHARE_OF_DESCRIPTORS = 4 };

struct held_file {
    struct module_identity identity;
    uint8_t build_id[MAX_BUILD_ID_BYTES];
    int fd, debug_fd;
    bool is_copy;
    struct held_file *older;
    UT_hash_handle hh;
    char key[];
};

static struct held_file *by_mapping, *newest;
static size_t descriptor_count;

static bool is_same_state(const struct stat *status, const struct module_identity *identity)
{
    return (uint64_t)status->st_size == identity->size && modification_time(status) == identity->mtime;
}

static bool is_at_its_path(const struct module_identity *identity)
{
    struct stat status;
    return stat(identity->path, &status) == 0 && is_same_state(&status, identity);
}

static bool is_current(const struct held_file *held)
{
    struct stat status;
    if (held->fd == NOT_HELD)
        return is_at_its_path(&held->identity);
    return held->is_copy || (fstat(held->fd, &status) == 0 && is_same_state(&status, &held->identity));
}

/* A build can run thousands of programs. Those that are still in place need not be held. */
static bool make_room(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    size_t most = limit.rlim_cur / SHARE_OF_DESCRIPTORS;
    if (descriptor_count < most)
        return true;
    for (struct held_file *held = newest; held; held = held->older) {
        if (held->fd != NOT_HELD && is_at_its_path(&held->identity)) {
            close(held->fd);
            held->fd = NOT_HELD;
            descriptor_count--;
        }
    }
    return descriptor_count < most;
}

/* An open file makes umount fail, and on NFS rmdir too, and the program must not come up against that. */
static bool can_stay_open(const struct elf_file *file, pid_t pid)
{
    struct statfs system;
    if (fstatfs(file->fd, &system) != 0 || system.f_type == NFS_SUPER_MAGIC)
        return false;
    char its_root[32];
    snprintf(its_root, sizeof its_root, "/proc/%d/root", pid);
    const char *const lasting[] = {"/", ".", "/usr", "/tmp", "/var/tmp", getenv("TMPDIR") ?: "/", its_root};
    struct stat status;
    for (size_t i = 0; i < COUNT_OF(lasting); i++)
        if (stat(lasting[i], &status) == 0 && status.st_dev == file->status.st_dev)
            return true;
    return false;
}

static int copy_of(const struct elf_file *file)
{
    int copy = open(getenv("TMPDIR") ?: "/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    off_t done = 0;
    while (copy >= 0 && done < file->status.st_size &&
           sendfile(copy, file->fd, &done, (size_t)(file->status.st_size - done)) > 0)
        continue;
    if (done == file->status.st_size &&
        futimens(copy, (struct timespec[]){file->status.st_atim, file->status.st_mtim}) == 0)
        return copy;
    close(copy);
    return NOT_HELD;
}

static int keep(const struct elf_file *file, bool as_copy)
{
    int fd = !make_room() ? NOT_HELD : as_copy ? copy_of(file) : fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
    descriptor_count += fd != NOT_HELD;
    return fd;
}

/* Devices are not compared: on overlayfs and btrfs, a mapping has another than stat() gives. */
static __attribute__((format(printf, 3, 4))) bool
open_if_mapped(struct elf_file *file, const struct mapped_file *mapped, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *path = xvasprintf(format, arguments);
    va_end(arguments);
    struct stat status;
    bool is_open =
        stat(path, &status) == 0 && status.st_ino == mapped->inode && elf_file_open(file, path) == 0;
    free(path);
    return is_open;
}

static bool open_through_descriptor(struct elf_file *file, const struct mapped_file *mapped)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/fd", mapped->pid);
    DIR *descriptors = opendir(path);
    bool is_open = false;
    for (const struct dirent *entry; descriptors && !is_open && (entry = readdir(descriptors));)
        is_open = open_if_mapped(file, mapped, "%s/%s", path, entry->d_name);
    if (descriptors)
        closedir(descriptors);
    return is_open;
}

/* map_files always leads there, but only for root. */
static bool open_through_process(struct elf_file *file, const struct mapped_file *mapped)
{
    return open_if_mapped(file, mapped, "/proc/%d/root%s", mapped->pid, mapped->path) ||
           open_if_mapped(file, mapped, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, mapped->pid, mapped->start,
                          mapped->end) ||
           open_if_mapped(file, mapped, "/proc/%d/exe", mapped->pid) || open_through_descriptor(file, mapped);
}

static const char *soname_of(const struct elf_file *file)
{
    GElf_Shdr header;
    GElf_Dyn entry;
    Elf_Data *dynamic = elf_file_contents(file, ".dynamic", &header);
    for (int i = 0; dynamic && gelf_getdyn(dynamic, i, &entry); i++)
        if (entry.d_tag == DT_SONAME)
            return elf_strptr(file->elf, header.sh_link, entry.d_un.d_val);
    return NULL;
}

/* The kernel says libz.so.1.2.13 where the loader, the shim and the user say libz.so.1. */
static char *path_as_loaded(const struct elf_file *file, const struct mapped_file *mapped)
{
    char *path = xstrndup(mapped->path, length_without_deleted(mapped->path));
    const char *soname = soname_of(file);
    if (!soname || strchr(soname, '/'))
        return path;
    char *link = xasprintf("%.*s/%s", (int)(strrchr(path, '/') - path), path, soname);
    char *seen_by_process = xasprintf("/proc/%d/root%s", mapped->pid, link);
    struct stat status;
    bool leads_there =
        (stat(seen_by_process, &status) == 0 || stat(link, &status) == 0) && status.st_ino == mapped->inode;
    free(seen_by_process);
    free(leads_there ? path : link);
    return leads_there ? link : path;
}

static struct held_file *new_held_file(const struct elf_file *file, const char *path, const char *key)
{
    struct held_file *held = xcalloc(1, sizeof *held + strlen(key) + 1);
    memcpy(held->key, key, strlen(key));
    held->identity = identity_of_file(file, path, held->build_id);
    held->fd = held->debug_fd = NOT_HELD;
    held->older = newest;
    return newest = held;
}

static void hold_debug_file(struct held_file *held, const struct elf_file *file, pid_t pid)
{
    char directory[64];
    snprintf(directory, sizeof directory, "/proc/%d/root" SYSTEM_DEBUG_DIRECTORY, pid);
    struct elf_file debug;
    if (!debug_file_in_directory(&debug, elf_file_build_id(file), directory))
        return;
    held->debug_fd = keep(&debug, !can_stay_open(&debug, pid));
    elf_file_close(&debug);
}

static struct held_file *hold(const struct mapped_file *mapped, const char *key)
{
    struct elf_file file;
    bool is_here = open_if_mapped(&file, mapped, "%s", mapped->path);
    if (!is_here && !open_through_process(&file, mapped))
        return NULL;
    struct held_file *held = new_held_file(&file, path_as_loaded(&file, mapped), key);
    held->is_copy = !can_stay_open(&file, mapped->pid);
    if (!held->is_copy || !is_here)
        held->fd = keep(&file, held->is_copy);
    if (!is_here)
        hold_debug_file(held, &file, mapped->pid);
    elf_file_close(&file);
    return held;
}

const struct module_identity *held_files_add(const struct mapped_file *mapped)
{
    if (mapped->path[0] != '/' || !mapped->inode)
        return NULL;
    char key[PATH_MAX + 64];
    snprintf(key, sizeof key, "%" PRIx64 ":%" PRIx64 ":%.*s", (uint64_t)mapped->device, mapped->inode,
             (int)length_without_deleted(mapped->path), mapped->path);
    struct held_file *held;
    HASH_FIND_STR(by_mapping, key, held);
    if (held && is_current(held))
        return &held->identity;
    if (held)
        HASH_DEL(by_mapping, held);
    if (!(held = hold(mapped, key)))
        return NULL;
    HASH_ADD_KEYPTR(hh, by_mapping, held->key, strlen(held->key), held);
    return &held->identity;
}

const struct module_identity *held_files_vdso(void)
{
    static uint8_t build_id[MAX_BUILD_ID_BYTES];
    static struct module_identity identity = {.path = "[vdso]"};
    struct elf_file file;
    if (!identity.build_id && elf_file_open_vdso(&file) == 0) {
        identity = identity_of_file(&file, identity.path, build_id);
        elf_file_close(&file);
    }
    return &identity;
}

void held_files_add_process(pid_t pid)
{
    char path[32], *line = NULL;
    snprintf(path, sizeof path, "/proc/%d/maps", pid);
    FILE *maps = fopen(path, "re");
    for (size_t capacity = 0; maps && getline(&line, &capacity, maps) > 0;) {
        struct mapped_file mapped = {.pid = pid};
        unsigned major, minor;
        int path_at = 0;
        line[strcspn(line, "\n")] = '\0';
        // NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers
        if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %*c%*cx%*c %*x %x:%x %" SCNu64 " %n", &mapped.start,
                   &mapped.end, &major, &minor, &mapped.inode, &path_at) != 5)
            continue;
        mapped.device = makedev(major, minor);
        mapped.path = line + path_at;
        held_files_add(&mapped);
    }
    free(line);
    if (maps)
        fclose(maps);
}

void held_files_add_copy(const char *path)
{
    struct elf_file file;
    if (elf_file_open(&file, path) == 0)
        new_held_file(&file, xstrdup(path), "");
    elf_file_close(&file);
}

void held_files_add_copies(const char *directory)
{
    DIR *listing = opendir(directory);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        char *path = xasprintf("%s/%s", directory, entry->d_name);
        if (strcmp(strrchr(entry->d_name, '.') ?: "", MODULE_SUFFIX) == 0)
            held_files_add_copy(path);
        free(path);
    }
    if (listing)
        closedir(listing);
}

static const struct held_file *next_match(const struct held_file *held,
                                          const struct module_identity *identity)
{
    while (held && !identities_match(&held->identity, identity))
        held = held->older;
    return held;
}

bool held_files_open(struct elf_file *file, const struct module_identity *identity)
{
    for (const struct held_file *held = newest; (held = next_match(held, identity)); held = held->older) {
        int error = held->fd == NOT_HELD ? elf_file_open(file, held->identity.path)
                                         : elf_file_adopt(file, fcntl(held->fd, F_DUPFD_CLOEXEC, 0));
        if (!error && file_has_identity(file, identity))
            return true;
        elf_file_close(file);
    }
    return false;
}

bool held_files_open_debug(struct elf_file *file, const struct module_identity *identity)
{
    for (const struct held_file *held = newest; (held = next_match(held, identity)); held = held->older)
        if (held->debug_fd != NOT_HELD)
            return elf_file_adopt(file, fcntl(held->debug_fd, F_DUPFD_CLOEXEC, 0)) == 0;
    return false;
}
