#include "plan/cache.h"
#include "base/memory.h"
#include "plan.h"
#include <dirent.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static bool is_unused_plan(int directory, const char *name)
{
    struct stat status;
    time_t oldest = time(NULL) - (time_t)PLAN_KEPT_DAYS * 24 * 60 * 60;
    if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode) ||
        status.st_uid != geteuid() || status.st_atime >= oldest || status.st_mtime >= oldest)
        return false;
    char magic[sizeof PLAN_MAGIC] = "";
    int fd = openat(directory, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOATIME);
    bool is_plan = fd >= 0 && read(fd, magic, sizeof magic - 1) > 0 && strcmp(magic, PLAN_MAGIC) == 0;
    if (fd >= 0)
        close(fd);
    return is_plan;
}

void plan_cache_prune(const char *path)
{
    char *copy = xstrdup(path);
    DIR *directory = opendir(dirname(copy));
    for (const struct dirent *entry; directory && (entry = readdir(directory));)
        if (is_unused_plan(dirfd(directory), entry->d_name))
            unlinkat(dirfd(directory), entry->d_name, 0);
    if (directory)
        closedir(directory);
    free(copy);
}
