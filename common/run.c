#include "common/run.h"
#include "common/system.h"
#include "wire.h"
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <sys/timex.h>
#include <sys/utsname.h>

enum { ID_DIGITS = 16, RUN_CHUNK_BYTES = 40 << 10, SETTING_BYTES = 2048, MAX_INHERITED_FD = 8192 };

static struct flock lock_of(enum run_lock lock, short type)
{
    return (struct flock){.l_type = type, .l_start = lock, .l_len = 1};
}

bool run_take_lock(int arena_fd, enum run_lock lock)
{
    struct flock range = lock_of(lock, lock == LOCK_COLLECTOR ? F_WRLCK : F_RDLCK);
    return SYS(fcntl, arena_fd, F_OFD_SETLK, &range) == 0;
}

bool run_lock_is_held(int arena_fd, enum run_lock lock)
{
    struct flock range = lock_of(lock, F_WRLCK);
    return SYS(fcntl, arena_fd, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

/* The id ends the file's name, so a process that may not read the file can still find the arena. */
static uint64_t id_in(const char *run_path)
{
    size_t length = strlen(run_path), tail = ID_DIGITS + strlen(RUN_SUFFIX);
    char *end = NULL;
    uint64_t id = length > tail ? strtoull(run_path + length - tail, &end, 16) : 0;
    return end && !strcmp(end, RUN_SUFFIX) ? id : 0;
}

static void sibling_path(char path[PATH_MAX], const char *run_path, const char *suffix)
{
    snprintf(path, PATH_MAX, "%.*s%s", (int)(strlen(run_path) - strlen(RUN_SUFFIX)), run_path, suffix);
}

/* The arena's place is on tmpfs, or failing that beside the run's files. */
static void arena_place(char path[PATH_MAX], const char *run_path, int choice)
{
    if (choice == 0)
        snprintf(path, PATH_MAX, ARENA_PREFIX "%016llx", (unsigned long long)id_in(run_path));
    else
        sibling_path(path, run_path, ARENA_SUFFIX);
}

static int find_inherited(const char *path, int error)
{
    struct stat status = {0};
    if (SYS(newfstatat, AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return error;
    struct kept_file wanted = {.device = status.st_dev, .inode = status.st_ino};
    for (int fd = 3; fd < MAX_INHERITED_FD; fd++)
        if (kept_file_is(&wanted, fd))
            return (int)SYS(fcntl, fd, F_DUPFD_CLOEXEC, 3);
    return error;
}

int run_open_arena(const char *run_path, char arena_path[PATH_MAX])
{
    int fd = -ENOENT;
    for (int choice = 0; choice < 2 && fd == -ENOENT && id_in(run_path); choice++) {
        arena_place(arena_path, run_path, choice);
        fd = open_plainly(arena_path, O_RDWR);
    }
    return fd < 0 && fd != -ENOENT ? find_inherited(arena_path, fd) : fd;
}

int run_bequeath(struct arena_header *header, int fd)
{
    struct kept_file arena;
    kept_file_init(&arena, fd, O_RDWR);
    int inherited = header->inherited_fd;
    if (inherited != fd && kept_file_is(&arena, inherited)) {
        SYS(close, fd);
        return inherited;
    }
    fd = descriptor_move_high(fd);
    if (fd >= 0) {
        SYS(fcntl, fd, F_SETFD, 0);
        header->inherited_fd = fd;
    }
    return fd;
}

static uint64_t free_bytes(int fd)
{
    struct statfs status = {0};
    if (SYS(fstatfs, fd, &status) < 0 || !status.f_blocks)
        return UINT64_MAX;
    return status.f_bavail * (uint64_t)status.f_bsize;
}

static int create_arena_at(struct run_handle *run, enum run_lock lock)
{
    uint64_t bytes = least((uint64_t)ARENA_MAX_PAGES * PAGE_BYTES, resource_limit(RLIMIT_FSIZE));
    int fd = bytes < PAGE_BYTES ? -EFBIG : open_plainly(run->arena_path, O_RDWR | O_CREAT | O_EXCL);
    if (fd < 0)
        return fd;
    SYS(fchmod, fd, 0600);
    int status = (int)SYS(ftruncate, fd, bytes);
    if (status < 0 || (status = arena_map(&run->arena, fd, bytes)) < 0) {
        SYS(unlinkat, AT_FDCWD, run->arena_path, 0);
        SYS(close, fd);
        return status;
    }
    run_take_lock(fd, lock);
    run->arena.header->ring_budget = (uint32_t)(least(free_bytes(fd) / 4, 64 << 20) / PAGE_BYTES);
    kept_file_init(&run->arena_file, fd, O_RDWR);
    return 0;
}

static int create_arena(struct run_handle *run, const char *run_path, enum run_lock lock)
{
    int first_failure = 0;
    for (int choice = 0; choice < 2; choice++) {
        arena_place(run->arena_path, run_path, choice);
        int status = create_arena_at(run, lock);
        if (status == 0)
            return 0;
        first_failure = first_failure && first_failure != -ENOENT ? first_failure : status;
    }
    run->arena_path[0] = '\0';
    return lock == LOCK_PROCESSES ? arena_map(&run->arena, -1, 0) : first_failure;
}

static uint8_t *put_text_field(uint8_t *out, unsigned id, const char *text)
{
    return put_bytes_field(out, id, text, strlen(text));
}

static uint8_t *put_clocks(uint8_t *out)
{
    struct timex discipline = {0};
    uint64_t monotonic = read_clock(CLOCK_MONOTONIC), realtime = read_clock(CLOCK_REALTIME);
    out = put_number_field(out, RUN_BOOTTIME, read_clock(CLOCK_BOOTTIME));
    out = put_number_field(put_number_field(out, RUN_MONOTONIC, monotonic), RUN_REALTIME, realtime);
    /* A filter that kills for this call is common in services, so it is made only without one. */
    long state = SYS(prctl, PR_GET_SECCOMP) ? -1 : SYS(adjtimex, &discipline);
    if (state >= 0 && state != TIME_ERROR)
        out = put_number_field(out, RUN_CLOCK_ERROR, (uint64_t)discipline.maxerror * MICROSECOND);
    return out;
}

static int describe_run(struct run_handle *run, const struct utsname *system, const struct settings *settings)
{
    uint8_t chunk[RUN_CHUNK_BYTES], *contents = chunk + sizeof(struct chunk_header);
    char text[SETTING_BYTES];
    uint8_t *out = put_clocks(put_number_field(contents, RUN_ID, run->id));
    read_text("/proc/sys/kernel/random/boot_id", text, sizeof text);
    out = put_text_field(out, RUN_BOOT_ID, text);
    out = put_text_field(out, RUN_HOST, system->nodename);
    out = put_text_field(out, RUN_MACHINE, system->machine);
    out = put_text_field(out, RUN_KERNEL, system->release);
    out = put_text_field(out, RUN_ARENA, run->arena_path);
    _Static_assert(SETTING_COUNT * SETTING_BYTES + 2 * PATH_MAX < RUN_CHUNK_BYTES, "settings must fit");
    for (int i = 0; i < SETTING_COUNT; i++) {
        if (settings->text[i]) {
            snprintf(text, sizeof text, "%s=%s", setting_table[i].variable, settings->text[i]);
            out = put_text_field(out, RUN_SETTING, text);
        }
    }
    return run_append(&run->files, CHUNK_RUN, chunk, (size_t)(out - contents));
}

static void name_run(char *name, size_t size, const char *host, uint64_t id)
{
    size_t length = strspn(host, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-");
    snprintf(name, size, "%.*s%s%016llx" RUN_SUFFIX, (int)length, host, length ? "-" : "",
             (unsigned long long)id);
}

static void share_timeline(struct run_handle *run)
{
    run->files.timeline_limit = run->arena.header->timeline_limit;
    run->files.timeline_position = &run->arena.header->timeline_position;
}

static int create_files(struct run_handle *run, const char *directory, const char *name,
                        const struct settings *settings)
{
    struct arena_header *header = run->arena.header;
    int status = run_files_create(&run->files, directory, name);
    if (status < 0)
        return status;
    /* The profile, and the file that is made from it, must find room however long the timeline gets. */
    header->timeline_limit = least(settings->timeline_bytes, free_bytes(run->files.run.fd) / 4);
    memcpy(header->run_path, run->files.run_path, sizeof header->run_path - 1);
    header->pages = 1;
    header->next_id = random_number();
    header->paused = settings->paused;
    header->magic = ARENA_MAGIC;
    share_timeline(run);
    return 0;
}

void run_explain_failure(const char *directory, int status, char error[MESSAGE_BYTES])
{
    if (status == -ENOMEM)
        snprintf(error, MESSAGE_BYTES,
                 "cannot record: the process has no room for pmcb's memory; raise ulimit -v");
    else if ((status == -ENOSYS || status == -EPERM) && has_seccomp_filter())
        snprintf(error, MESSAGE_BYTES,
                 "cannot record in %.300s: a seccomp sandbox forbids it; turn the sandbox off", directory);
    else
        snprintf(error, MESSAGE_BYTES,
                 "cannot record in %.300s: %s; name another directory with PMCB_DIR (--dir)", directory,
                 error_text(status));
}

bool run_create(struct run_handle *run, const char *directory, const struct settings *settings,
                enum run_lock lock, char error[MESSAGE_BYTES])
{
    struct utsname system = {0};
    char name[NAME_MAX], run_path[PATH_MAX];
    SYS(uname, &system);
    run->id = random_number() | 1;
    run->arena_file.fd = run->files.run.fd = run->files.timeline.fd = -1;
    name_run(name, sizeof name, system.nodename, run->id);

    int status = -ENAMETOOLONG;
    if (snprintf(run_path, sizeof run_path, "%s/%s", directory, name) < PATH_MAX - NAME_MAX) {
        status = create_arena(run, run_path, lock) ?: create_files(run, directory, name, settings);
        if (status == 0 && (status = describe_run(run, &system, settings)) == 0)
            return true;
        SYS(unlinkat, AT_FDCWD, run->arena_path, 0);
        SYS(unlinkat, AT_FDCWD, run->files.run_path, 0);
        SYS(unlinkat, AT_FDCWD, run->files.timeline_path, 0);
        run_close(run);
    }
    run_explain_failure(directory, status, error);
    return false;
}

/* Root must not be led to write into somebody else's file by a planted hard link. */
static void open_beside(struct kept_file *file, const char *path, int flags, uid_t owner)
{
    struct stat status = {0};
    int fd = descriptor_move_high(open_plainly(path, flags));
    if (fd >= 0 && (SYS(fstat, fd, &status) < 0 || status.st_uid != owner || status.st_nlink != 1)) {
        SYS(close, fd);
        fd = -EPERM;
    }
    kept_file_init(file, fd, flags);
}

int run_open(struct run_handle *run, const char *run_path)
{
    struct stat status = {0};
    run->files.run.fd = run->files.timeline.fd = run->arena_file.fd = -1;
    if (strlen(run_path) >= PATH_MAX - NAME_MAX)
        return -ENAMETOOLONG;
    int fd = run_open_arena(run_path, run->arena_path);
    if (fd < 0)
        return fd;
    bool is_plain = SYS(fstat, fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink <= 1 &&
                    status.st_size >= PAGE_BYTES;
    int failure = is_plain ? arena_map(&run->arena, fd, (uint64_t)status.st_size) : -EPROTO;
    if (failure || run->arena.header->magic != ARENA_MAGIC) {
        SYS(close, fd);
        arena_unmap(&run->arena);
        return failure ? failure : -EPROTO;
    }
    kept_file_init(&run->arena_file, fd, O_RDWR);
    run->id = id_in(run_path);
    snprintf(run->files.run_path, PATH_MAX, "%s", run_path);
    sibling_path(run->files.timeline_path, run_path, TIMELINE_SUFFIX);
    open_beside(&run->files.run, run_path, O_WRONLY | O_APPEND, status.st_uid);
    open_beside(&run->files.timeline, run->files.timeline_path, O_WRONLY, status.st_uid);
    share_timeline(run);
    return 0;
}

void run_close(struct run_handle *run)
{
    run_files_close(&run->files);
    kept_file_close(&run->arena_file);
    arena_unmap(&run->arena);
}
