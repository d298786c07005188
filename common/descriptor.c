#include "common/descriptor.h"
#include "common/system.h"
#include <errno.h>
#include <stdatomic.h>
#include <sys/resource.h>

/* Higher numbers would only make the kernel's table larger, and fork slower. */
enum { HIGH_ENOUGH = 2048, SPARE_DESCRIPTORS = 4096 };

/* Numbers above the soft limit take nothing from the program, but need it raised for a moment. */
static long copy_above_limit(int fd, struct rlimit usual)
{
    static atomic_flag raising = ATOMIC_FLAG_INIT;
    struct rlimit raised = {least(usual.rlim_max, usual.rlim_cur + SPARE_DESCRIPTORS), usual.rlim_max},
                  found = usual;
    long copy = -EMFILE;
    for (int tries = 0; atomic_flag_test_and_set(&raising); tries++) {
        if (tries == 100)
            return copy;
        SYS(sched_yield);
    }
    if (SYS(prlimit64, 0, RLIMIT_NOFILE, &raised, &usual) == 0) {
        copy = SYS(fcntl, fd, F_DUPFD_CLOEXEC, usual.rlim_cur);
        SYS(prlimit64, 0, RLIMIT_NOFILE, &usual, &found);
        if (found.rlim_cur != raised.rlim_cur) /* the program set its own meanwhile */
            SYS(prlimit64, 0, RLIMIT_NOFILE, &found, NULL);
    }
    atomic_flag_clear(&raising);
    return copy;
}

int descriptor_move_high(int fd)
{
    struct rlimit limit = {0};
    long copy = -EMFILE;
    if (fd < 0)
        return fd;
    SYS(prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
    if (limit.rlim_cur > HIGH_ENOUGH + SPARE_DESCRIPTORS)
        copy = SYS(fcntl, fd, F_DUPFD_CLOEXEC, HIGH_ENOUGH);
    else if (limit.rlim_cur < limit.rlim_max)
        copy = copy_above_limit(fd, limit);
    if (copy < 0) /* take no more than a thirty-second of the program's numbers */
        copy = SYS(fcntl, fd, F_DUPFD_CLOEXEC, limit.rlim_cur - limit.rlim_cur / 32);
    SYS(close, fd);
    return copy < 0 ? -EMFILE : (int)copy;
}

void kept_file_init(struct kept_file *file, int fd, int flags)
{
    struct stat status = {0};
    SYS(fstat, fd, &status);
    file->flags = flags;
    file->device = status.st_dev;
    file->inode = status.st_ino;
    file->fd = fd;
}

bool kept_file_is(const struct kept_file *file, int fd)
{
    struct stat status = {0};
    return fd >= 0 && SYS(fstat, fd, &status) == 0 && S_ISREG(status.st_mode) &&
           status.st_dev == file->device && status.st_ino == file->inode;
}

int kept_file_get(struct kept_file *file, const char *path)
{
    int old = file->fd;
    if (kept_file_is(file, old))
        return old;
    int fd = descriptor_move_high(open_plainly(path, file->flags));
    if (fd < 0)
        return fd;
    bool same = kept_file_is(file, fd);
    if (same && atomic_compare_exchange_strong(&file->fd, &old, fd))
        return fd;
    SYS(close, fd);
    return same ? old : -ESTALE;
}

void kept_file_close(struct kept_file *file)
{
    int fd = atomic_exchange(&file->fd, -1);
    if (kept_file_is(file, fd))
        SYS(close, fd);
}
