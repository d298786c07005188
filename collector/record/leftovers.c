#include "record/leftovers.h"

#include "base/memory.h"
#include "common/run.h"
#include "format/writer.h"
#include "live/live.h"
#include "record/directory.h"
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { KEPT_SECONDS = 24 * 60 * 60 };

static void write_out(void *unused, const char *run_file)
{
    (void)unused;
    failures_hold();
    struct live_run *run = live_run_open(run_file);
    if (run && !live_run_is_going(run) && !live_run_has_collector(run) && live_run_write_out(run))
        live_run_remove(run);
    live_run_close(run);
    failures_release();
}

static bool is_orphan(const char *arena_path)
{
    char run_file[PATH_MAX];
    struct stat status;
    int fd = open(arena_path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool is_idle = fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
                   time(NULL) - status.st_mtime > KEPT_SECONDS && !run_lock_is_held(fd, LOCK_PROCESSES) &&
                   !run_lock_is_held(fd, LOCK_COLLECTOR);
    close(fd);
    return is_idle && live_run_file_of_memory(arena_path, run_file) && access(run_file, F_OK) != 0 &&
           errno == ENOENT;
}

void leftovers_clear(void)
{
    char *previous = xasprintf("%s" OLD_SUFFIX, setting_table[SETTING_DIR].fallback);
    directory_for_each_run(previous, write_out, NULL);
    free(previous);

    glob_t found;
    if (glob(ARENA_PREFIX "????????????????", GLOB_NOSORT, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (is_orphan(found.gl_pathv[i]))
            unlink(found.gl_pathv[i]);
    globfree(&found);
}
