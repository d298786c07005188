/* A run's three files: the arena, NAME.run and NAME.timeline. */
#ifndef PMCB_RUN_H
#define PMCB_RUN_H

#include "common/descriptor.h"
#include "common/pages.h"
#include "common/settings.h"
#include <limits.h>

#define SHARED_MEMORY "/dev/shm"
#define ARENA_PREFIX SHARED_MEMORY "/pmcb-"
#define ARENA_SUFFIX ".arena" /* beside NAME.run, where there is no shared memory */

/* Where chunks go: the run's own directory, or a snapshot's. */
struct run_files {
    char run_path[PATH_MAX], timeline_path[PATH_MAX];
    struct kept_file run, timeline;
    uint64_t timeline_limit;
    _Atomic uint64_t *timeline_position;
};

struct run_handle {
    uint64_t id;
    char arena_path[PATH_MAX]; /* empty if there is no shared memory */
    struct kept_file arena_file;
    struct arena arena;
    struct run_files files;
};

/* Locks on single bytes of the arena. A mapping holds its lock too, so closing descriptors does not end one.
 */
enum run_lock { LOCK_PROCESSES, LOCK_COLLECTOR };

/* `directory` is absolute. The caller holds `lock` before anyone can find the run. */
bool run_create(struct run_handle *run, const char *directory, const struct settings *settings,
                enum run_lock lock, char error[MESSAGE_BYTES]);

void run_explain_failure(const char *directory, int status, char error[MESSAGE_BYTES]);

/* Returns 0 or -errno: -ENOENT if its arena is gone, -EPROTO if that has another layout. */
int run_open(struct run_handle *run, const char *run_path);

/* Makes empty files, named like the run's, in another directory. Returns 0 or -errno. */
int run_files_create(struct run_files *files, const char *directory, const char *name);

void run_files_close(struct run_files *files);
void run_close(struct run_handle *run);

bool run_take_lock(int arena_fd, enum run_lock lock);
bool run_lock_is_held(int arena_fd, enum run_lock lock);

/* Opens the arena of a NAME.run file and says where it is. Returns a descriptor or -errno. */
int run_open_arena(const char *run_path, char arena_path[PATH_MAX]);

/* Puts the arena where descendants will find it, even after they have given up root. */
int run_bequeath(struct arena_header *header, int fd);

/* `chunk` is room for a header, and then `size` bytes. These return 0 or -errno. */
int run_append(struct run_files *files, enum chunk_type type, uint8_t *chunk, size_t size);
int run_append_timeline(struct run_files *files, uint8_t *chunk, size_t size);

#endif
