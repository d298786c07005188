#include "record/directory.h"

#include "base/tables.h"
#include "common/chunk.h"
#include "format.h"
#include "live/live.h"
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define WORKING_PREFIX "pmcb.data.tmp-"

/* With --user, the command opens its files by name but can neither list nor add any. */
enum { PRIVATE_MODE = 0700, SHARED_MODE = 0711 };

/* Where a working directory may be, best first. The command may list its own directory, or empty it. */
static const char *const working_places[] = {"/var/tmp", "/tmp", "."};

static bool is_here(size_t place)
{
    return working_places[place][0] == '.';
}

static bool is_safe_to_share(const char *path, const struct account *account)
{
    return account_may(account, path, X_OK) && !account_controls(account, path);
}

char *directory_prepare_named(const char *path, const struct account *account)
{
    bool made = mkdir(path, PRIVATE_MODE) == 0;
    char *inside = xasprintf("%s/.", path), *absolute = NULL;
    if ((!made && errno != EEXIST) || access(inside, W_OK) != 0 || !(absolute = realpath(path, NULL)))
        notice("cannot record into %s: %s; give --dir a directory that you can write to", path,
               strerror(errno));
    free(inside);
    if (!absolute || !account)
        return absolute;
    if (!account_controls(account, absolute) && (!made || chmod(absolute, SHARED_MODE) == 0) &&
        account_may(account, absolute, X_OK))
        return absolute;
    notice("with --user, %s must be able to enter %s but not to change or replace it; leave out --dir, or "
           "name a new directory in /var/tmp",
           account->name, absolute);
    if (made)
        rmdir(path);
    free(absolute);
    return NULL;
}

/* Away from the current directory, the name says which directory the run was launched from. */
static char *working_prefix(size_t place)
{
    char here[PATH_MAX];
    if (is_here(place))
        return xstrdup(WORKING_PREFIX);
    /* By its path, since a new directory often gets the inode of one that was just removed. */
    size_t length = getcwd(here, sizeof here) ? strlen(here) : 0;
    return xasprintf(WORKING_PREFIX "%08x%08x-", crc32c(here, length), hash_words(here, length));
}

static bool share(const char *path, const struct account *account)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    bool changed = fd >= 0 && fchmod(fd, SHARED_MODE) == 0;
    if (fd >= 0)
        close(fd);
    return changed && is_safe_to_share(path, account);
}

static char *make_working_in(size_t place, const struct account *account)
{
    char *parent = realpath(working_places[place], NULL);
    if (!parent)
        return NULL;
    char *prefix = working_prefix(place);
    char *path = xasprintf("%s/%sXXXXXX", strcmp(parent, "/") == 0 ? "" : parent, prefix);
    free(prefix);
    free(parent);
    if (mkdtemp(path)) {
        if (!account || (!account_controls(account, path) && share(path, account)))
            return path;
        rmdir(path);
        errno = EACCES;
    }
    free(path);
    return NULL;
}

/* What these start on other hosts can reach only a shared directory, as the current one usually is. */
static bool spans_hosts(const char *command)
{
    static const char *const launchers[] = {"mpiexec", "mpirun", "orterun", "srun", "aprun", "jsrun"};
    for (size_t i = 0; i < COUNT_OF(launchers); i++)
        if (!strncmp(basename(command), launchers[i], strlen(launchers[i])))
            return true;
    return false;
}

char *directory_make_working(const char *command, const struct account *account)
{
    size_t first = spans_hosts(command) ? COUNT_OF(working_places) - 1 : 0;
    for (size_t tried = 0; tried < COUNT_OF(working_places); tried++) {
        char *path = make_working_in((first + tried) % COUNT_OF(working_places), account);
        if (path)
            return path;
    }
    notice("cannot make a working directory in /var/tmp, in /tmp or here: %s; name one with --dir",
           strerror(errno));
    return NULL;
}

struct candidate {
    char *path;
    struct timespec changed;
    bool is_working;
};

struct candidates {
    struct candidate *all;
    size_t count;
};

static void add_working_in(struct candidates *found, size_t place)
{
    DIR *listing = opendir(working_places[place]);
    if (!listing)
        return;
    char *prefix = working_prefix(place);
    for (const struct dirent *entry; (entry = readdir(listing));) {
        struct stat status;
        if (strncmp(entry->d_name, prefix, strlen(prefix)) != 0 ||
            strlen(entry->d_name) != strlen(prefix) + strlen("XXXXXX") ||
            fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
            !S_ISDIR(status.st_mode) || status.st_uid != geteuid())
            continue;
        char *path = is_here(place) ? xstrdup(entry->d_name)
                                    : xasprintf("%s/%s", working_places[place], entry->d_name);
        *APPEND(found->all, found->count) = (struct candidate){path, status.st_mtim, true};
    }
    free(prefix);
    closedir(listing);
}

static struct candidates find_working(void)
{
    struct candidates found = {0};
    for (size_t place = 0; place < COUNT_OF(working_places); place++)
        add_working_in(&found, place);
    return found;
}

static int newest_first(const void *left, const void *right)
{
    const struct timespec *a = &((const struct candidate *)left)->changed;
    const struct timespec *b = &((const struct candidate *)right)->changed;
    if (a->tv_sec != b->tv_sec)
        return a->tv_sec > b->tv_sec ? -1 : 1;
    return (a->tv_nsec < b->tv_nsec) - (a->tv_nsec > b->tv_nsec);
}

char *directory_find_default(bool *is_working)
{
    struct candidates found = find_working();
    const char *usual = setting_table[SETTING_DIR].fallback;
    struct stat status;
    if (stat(usual, &status) == 0)
        *APPEND(found.all, found.count) = (struct candidate){xstrdup(usual), status.st_mtim, false};
    if (found.count == 0)
        return NULL;
    qsort(found.all, found.count, sizeof *found.all, newest_first);
    struct candidate newest = found.all[0];
    for (size_t i = 1; i < found.count; i++) {
        notice("taking %s; %s holds an older run, which is left out unless you name it", newest.path,
               found.all[i].path);
        free(found.all[i].path);
    }
    free(found.all);
    *is_working = newest.is_working;
    return newest.path;
}

static void note_if_abandoned(void *abandoned, const char *run_file)
{
    failures_hold();
    struct live_run *run = live_run_open(run_file);
    failures_release();
    *(bool *)abandoned |= !run || !live_run_has_collector(run);
    if (run)
        live_run_close(run);
}

void directory_mention_abandoned(void)
{
    enum { SETTLED_SECONDS = 10 }; /* a younger one may belong to a collector that is starting or merging */
    struct candidates found = find_working();
    for (size_t i = 0; i < found.count; i++) {
        bool abandoned = false;
        if (time(NULL) - found.all[i].changed.tv_sec >= SETTLED_SECONDS)
            directory_for_each_run(found.all[i].path, note_if_abandoned, &abandoned);
        if (abandoned)
            notice("%s holds a run that is not yet collected; 'pmcb-collect -o FILE' recovers it",
                   found.all[i].path);
        free(found.all[i].path);
    }
    free(found.all);
}

char *directory_make_scratch(const char *parent)
{
    const char *temporary = getenv("TMPDIR");
    char *path = xasprintf("%s/pmcb-XXXXXX", parent ?: temporary && *temporary == '/' ? temporary : "/tmp");
    if (mkdtemp(path))
        return path;
    free(path);
    return NULL;
}

void directory_remove(const char *path)
{
    int fd = path ? open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    DIR *listing = fdopendir(fd);
    if (!listing) {
        close(fd);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(listing));)
        unlinkat(fd, entry->d_name, 0);
    closedir(listing);
    rmdir(path);
}

static bool is_run_file(const char *name)
{
    const char *suffix = strrchr(name, '.');
    return suffix && strcmp(suffix, RUN_SUFFIX) == 0;
}

void directory_for_each_run(const char *path, void (*visit)(void *context, const char *run_file),
                            void *context)
{
    DIR *listing = opendir(path);
    if (!listing) {
        if (errno == ENOTDIR && is_run_file(path))
            visit(context, path);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (!is_run_file(entry->d_name))
            continue;
        char *run_file = xasprintf("%s/%s", path, entry->d_name);
        visit(context, run_file);
        free(run_file);
    }
    closedir(listing);
}
