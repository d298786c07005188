/* mlockall() counts every mapping against the limit. If ours make the difference, the program's are locked
 * one by one. */
#include "image/modules.h"
#include "life/life.h"
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum { MOST_SMAPS_BYTES = 64 << 20 };

struct locking {
    int flags;
    bool succeeded;
};

/* `entry` is one mapping's lines. map_memory() marks what it maps for random access. */
static bool is_ours(const char *entry, uintptr_t start)
{
    const struct module *module = module_at(start);
    return strstr(entry, " rr ") || strstr(entry, "/pmcb-") || strstr(entry, ARENA_SUFFIX) ||
           strstr(entry, "[perf_event]") || (module && module->is_shim);
}

/* Returns the size of the program's mappings, and locks them unless `flags` is 0. */
static uint64_t visit_mappings(char *text, int flags)
{
    uint64_t size = 0;
    for (char *entry = text, *end; (end = strstr(entry, "VmFlags:")) && (end = strchr(end, '\n'));
         entry = end + 1) {
        char *dash;
        uintptr_t start = strtoull(entry, &dash, 16), length = strtoull(dash + 1, NULL, 16) - start;
        *end = '\0';
        bool counts = !is_ours(entry, start);
        *end = '\n';
        size += counts ? length : 0;
        if (counts && flags) /* as in mlockall(), a mapping that cannot be read in is no error */
            SYS(mlock2, start, length, flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0);
    }
    return size;
}

static void lock_one_by_one(struct thread *thread, void *argument)
{
    struct locking *locking = argument;
    char *text = map_memory(MOST_SMAPS_BYTES);
    int fd = open_plainly("/proc/self/smaps", O_RDONLY);
    size_t size = 0;
    (void)thread;
    for (long part; text && (part = SYS(read, fd, text + size, MOST_SMAPS_BYTES - 1 - size)) > 0;)
        size += (size_t)part;
    if (fd >= 0)
        SYS(close, fd);
    if (size && visit_mappings(text, 0) <= resource_limit(RLIMIT_MEMLOCK)) {
        visit_mappings(text, locking->flags);
        locking->succeeded =
            !(locking->flags & MCL_FUTURE) || SYS(mlockall, locking->flags & ~MCL_CURRENT) == 0;
    }
    unmap_memory(text, MOST_SMAPS_BYTES);
}

int lock_all_memory(int flags)
{
    struct locking locking = {flags, false};
    long status = SYS(mlockall, flags);
    struct thread *thread = status == -ENOMEM ? thread_get() : NULL;
    if (thread)
        run_aside(thread, lock_one_by_one, &locking);
    future_is_locked = flags & MCL_FUTURE && (status == 0 || locking.succeeded);
    if (status == 0 || locking.succeeded)
        return 0;
    errno = (int)-status;
    return -1;
}
