/* Which run a process belongs to, and the directory of a run that the shim starts by itself. */
#include "common/system.h"
#include "life/life.h"
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#define DEFAULT_DIRECTORY "pmcb.data"

static bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);
    return length > tail && !strcmp(text + length - tail, suffix);
}

static bool exists(const char *path, struct stat *status)
{
    return SYS(newfstatat, AT_FDCWD, path, status, 0) == 0;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Returns true if `visit` did for any file. opendir() would allocate. */
static bool any_file(const char *directory, bool (*visit)(const char *path))
{
    _Alignas(struct dirent64) char entries[4096];
    char path[PATH_MAX];
    bool found = false;
    int fd = open_plainly(directory, O_RDONLY | O_DIRECTORY);
    for (long size; fd >= 0 && (size = SYS(getdents64, fd, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen)
            if (snprintf(path, sizeof path, "%s/%s", directory, ((struct dirent64 *)(entries + at))->d_name) <
                PATH_MAX)
                found |= visit(path);
    }
    if (fd >= 0)
        SYS(close, fd);
    return found;
}

static bool is_run(const char *path)
{
    return ends_with(path, RUN_SUFFIX);
}

static bool is_going(const char *path)
{
    char arena_path[PATH_MAX];
    int fd = is_run(path) ? run_open_arena(path, arena_path) : -1;
    if (fd < 0)
        return false;
    bool going = run_lock_is_held(fd, LOCK_PROCESSES) || run_lock_is_held(fd, LOCK_COLLECTOR);
    SYS(close, fd);
    return going;
}

static bool remove_ours(const char *path)
{
    char arena_path[PATH_MAX];
    int fd = is_run(path) ? run_open_arena(path, arena_path) : -1;
    if (fd >= 0) {
        SYS(close, fd);
        SYS(unlinkat, AT_FDCWD, arena_path, 0);
    }
    return (is_run(path) || ends_with(path, TIMELINE_SUFFIX) || ends_with(path, KERNEL_SUFFIX)) &&
           SYS(unlinkat, AT_FDCWD, path, 0) == 0;
}

/* The default directory holds one run. One that is still going is joined there, and the collector says so. */
static void keep_as_old(const char *directory)
{
    char old[PATH_MAX + 8];
    struct stat locked = {0}, named = {0};
    int fd = open_plainly(directory, O_RDONLY | O_DIRECTORY);
    if (fd < 0)
        return;
    snprintf(old, sizeof old, "%s.old", directory);
    for (int tries = 0; tries < 100 && SYS(flock, fd, LOCK_EX | LOCK_NB) == -EWOULDBLOCK; tries++)
        SYS(nanosleep, (&(struct timespec){.tv_nsec = MILLISECOND}), NULL);
    if (SYS(fstat, fd, &locked) == 0 && exists(directory, &named) && is_same_file(&locked, &named) &&
        any_file(directory, is_run) && !any_file(directory, is_going)) {
        any_file(old, remove_ours);
        SYS(renameat, AT_FDCWD, directory, AT_FDCWD, old);
    }
    SYS(close, fd);
}

/* Returns the first failure that matters. */
static long make_parents(char *path)
{
    long failure = 0;
    struct stat status;
    for (char *slash = path; !failure && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        failure = SYS(mkdirat, AT_FDCWD, path, 0777);
        failure = exists(path, &status) ? 0 : failure;
        *slash = '/';
    }
    return failure;
}

/* Returns 0 or -errno. */
static int prepare_directory(char directory[PATH_MAX], const char *named)
{
    const char *path = named ? named : DEFAULT_DIRECTORY;
    long length = path[0] == '/' ? 0 : SYS(getcwd, directory, PATH_MAX / 2);
    size_t used = length > 0 ? (size_t)length - 1 : 0;
    snprintf(directory + used, PATH_MAX - used, "%s%s", used ? "/" : "", path);
    if (!named)
        keep_as_old(directory);
    long status = SYS(mkdirat, AT_FDCWD, directory, 0700);
    if (status == -ENOENT) {
        status = make_parents(directory);
        status = status ? status : SYS(mkdirat, AT_FDCWD, directory, 0700);
    }
    return status == -EEXIST ? 0 : (int)status;
}

static int join_existing(const char *run_path)
{
    struct run_handle *run = &process.run;
    int status = run_open(run, run_path);
    if (status < 0)
        return status;
    /* Counted before the check, so that the last process to leave cannot close the run under us. */
    if (run->arena.header->unwritten++ & ARENA_CLOSED) {
        run_close(run);
        return -ENOENT;
    }
    run_take_lock(run->arena_file.fd, LOCK_PROCESSES);
    return 0;
}

/* A relative PMCB_DIR means the run's own directory, even after a change of directory. */
static bool wants_elsewhere(const char *named, const char *directory)
{
    struct stat wanted, inherited;
    return named && named[0] == '/' && exists(directory, &inherited) &&
           !(exists(named, &wanted) && is_same_file(&wanted, &inherited));
}

static bool find_run(char *error)
{
    const char *inherited = environment_value(process_environment(), RUN_VARIABLE);
    const char *named = process.settings.text[SETTING_DIR],
               *slash = inherited ? strrchr(inherited, '/') : NULL;
    char directory[PATH_MAX] = "";
    struct stat status;
    if (slash)
        snprintf(directory, sizeof directory, "%.*s", (int)(slash - inherited), inherited);
    int failure;
    if (!slash || wants_elsewhere(named, directory))
        failure = prepare_directory(directory, named);
    else if (!(failure = join_existing(inherited)))
        return true;
    else if (failure == -ENOENT && !exists(inherited, &status))
        return false; /* its collector has finished and left */
    else if (failure == -ENOENT || failure == -EPROTO)
        failure = 0;

    if (failure) {
        run_explain_failure(directory, failure, error);
        return false;
    }
    if (!run_create(&process.run, directory, &process.settings, LOCK_PROCESSES, error))
        return false;
    process.run.arena.header->unwritten++;
    return true;
}

bool run_join(char error[MESSAGE_BYTES])
{
    struct run_handle *run = &process.run;
    if (!find_run(error))
        return false;
    if (run->arena_file.fd >= 0)
        run->arena_file.fd = run_bequeath(run->arena.header, run->arena_file.fd);
    return true;
}

/* setenv() would use the program's allocator. Some programs look for the auxiliary vector after the end. */
void run_export(void)
{
    static char entry[sizeof RUN_VARIABLE + PATH_MAX];
    const char *inherited = environment_value(environ, RUN_VARIABLE);
    if (inherited && !strcmp(inherited, process.run.files.run_path))
        return;
    size_t count = 0, auxiliary = 0, kept = 0;
    while (environ[count])
        count++;
    char **after = environ + count + 1;
    if (environ == initial_environment())
        while (after[auxiliary])
            auxiliary += 2;
    char **copy = pool_allocate((count + auxiliary + 4) * sizeof *copy);
    if (!copy)
        return;
    for (size_t i = 0; i < count; i++)
        if (strncmp(environ[i], RUN_VARIABLE "=", sizeof RUN_VARIABLE) != 0)
            copy[kept++] = environ[i];
    snprintf(entry, sizeof entry, RUN_VARIABLE "=%s", process.run.files.run_path);
    copy[kept++] = entry;
    memcpy(copy + kept + 1, after, auxiliary * sizeof *copy);
    environ = copy;
}
