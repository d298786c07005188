/*
 * Programs that unpack a plugin delete it as soon as it is loaded, and some never give it a path. No
 * collector is quick enough for that, if there is one at all, so a copy goes beside the run's files.
 */
#include "base/hash.h"
#include "image/modules.h"
#include "life/life.h"
#include "state/process.h"
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/statfs.h>

enum { LARGEST_COPY = 64 << 20, MOST_COPIED = 256 << 20, SHARE_OF_FREE_DISK = 16 };

static bool is_under(const char *path, const char *directory)
{
    size_t length = directory ? strlen(directory) : 0;
    return length > 1 && !strncmp(path, directory, length) &&
           (path[length] == '/' || directory[length - 1] == '/');
}

static bool is_temporary(const char *path)
{
    const char *chosen = NULL;
    for (char **variable = process_environment(); variable && *variable; variable++)
        chosen = strncmp(*variable, "TMPDIR=", 7) ? chosen : *variable + 7;
    return is_under(path, "/tmp") || is_under(path, "/var/tmp") || is_under(path, SHARED_MEMORY) ||
           is_under(path, chosen);
}

static bool has_room(int copy, uint64_t size)
{
    static uint64_t copied;
    struct statfs disk = {0};
    SYS(fstatfs, copy, &disk);
    copied += size;
    return copied <= MOST_COPIED &&
           size <= (uint64_t)disk.f_bavail * (uint64_t)disk.f_bsize / SHARE_OF_FREE_DISK;
}

/* The name stands for the build, so that of all the processes that load it only the first copies it. */
static void copy_file(const struct module *module, int source, const struct stat *status)
{
    const char *run_path = process.run.files.run_path, *slash = strrchr(run_path, '/');
    uint64_t build = module->build_id_size ? hash_text((const char *)module->build_id, module->build_id_size)
                                           : module->file_time;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s/%016llx" MODULE_SUFFIX, (int)(slash - run_path), run_path,
             (unsigned long long)hash_step(build, module->file_size));
    int copy = (int)SYS(openat, AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (copy < 0)
        return;
    off_t done = 0;
    if (has_room(copy, module->file_size))
        while (done < status->st_size && SYS(sendfile, copy, source, &done, status->st_size - done) > 0)
            continue;
    if (done == status->st_size)
        SYS(utimensat, copy, NULL, &status->st_atim, 0); /* st_mtim follows it */
    else
        SYS(unlinkat, AT_FDCWD, path, 0);
    SYS(close, copy);
}

void plugin_keep_copy(const struct module *module)
{
    const char *readable = module_readable_path(module);
    if (module->is_initial || module->file_size > least(LARGEST_COPY, resource_limit(RLIMIT_FSIZE)) ||
        !module->file_size || (readable == module->path && !is_temporary(module->path)))
        return;
    struct stat status = {0};
    int source = (int)SYS(openat, AT_FDCWD, readable, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (source < 0)
        return;
    if (SYS(fstat, source, &status) == 0 && (uint64_t)status.st_size == module->file_size)
        copy_file(module, source, &status);
    SYS(close, source);
}
