#include "live/live.h"
#include "base/memory.h"
#include "common/harvest.h"
#include "common/pauses.h"
#include "common/ring.h"
#include "common/switches.h"
#include "common/system.h"
#include "live/periods.h"
#include "live/truncation.h"
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BUFFER_BYTES = 256 << 10, BUSY_PAUSE_US = 500, IDLE_PAUSE_US = 4000 };

#define ROUND_INTERVAL (10 * MILLISECOND)
#define EXEC_GRACE (2 * SECOND)

struct live_run {
    struct run_handle run;
    struct harvest harvest;
    struct period_keeper periods;
    uint64_t pid_namespace, next_round;
    bool is_collector; /* we hold LOCK_COLLECTOR */
    uint8_t buffer[BUFFER_BYTES];
};

static struct live_run *allocate(void)
{
    struct live_run *live = xcalloc(1, sizeof *live);
    live->harvest = (struct harvest){&live->run, &live->run.files, live->buffer, sizeof live->buffer};
    live->pid_namespace = pid_namespace();
    survive_truncation(&live->run.arena);
    return live;
}

void live_run_close(struct live_run *live)
{
    if (!live)
        return;
    if (live->is_collector)
        live->run.arena.header->collector_seen = 0;
    forget_truncation(&live->run.arena);
    periods_free(&live->periods);
    run_close(&live->run);
    free(live);
}

static void announce_collector(struct live_run *live)
{
    live->run.arena.header->collector_pid_namespace = live->pid_namespace;
    live->run.arena.header->collector_seen = read_clock(CLOCK_MONOTONIC);
}

struct live_run *live_run_create(const char *directory, const struct settings *settings, uid_t owner,
                                 gid_t group)
{
    char absolute[PATH_MAX], cause[MESSAGE_BYTES];
    struct live_run *live = allocate();
    struct run_handle *run = &live->run;
    if (!run_create(run, realpath(directory, absolute) ? absolute : directory, settings, LOCK_COLLECTOR,
                    cause)) {
        fail("%s", cause);
        live_run_close(live);
        return NULL;
    }
    if (fchown(run->arena_file.fd, owner, group) || fchown(run->files.run.fd, owner, group) ||
        fchown(run->files.timeline.fd, owner, group)) {
        fail("cannot hand the recording to user %u: %s; run pmcb-collect as root", (unsigned)owner,
             strerror(errno));
        live_run_remove(live);
        live_run_close(live);
        return NULL;
    }
    live->is_collector = true;
    announce_collector(live);
    return live;
}

/* A user could name a file after somebody else's run, to have root copy that run out to them. */
static bool has_one_owner(const struct live_run *live, const char *run_file)
{
    struct stat file, arena;
    return lstat(run_file, &file) == 0 && fstat(live->run.arena_file.fd, &arena) == 0 &&
           file.st_uid == arena.st_uid;
}

struct live_run *live_run_open(const char *run_file)
{
    struct live_run *live = allocate();
    int status = run_open(&live->run, run_file);
    if (status == 0 && !has_one_owner(live, run_file))
        status = -EACCES;
    if (status == 0)
        return live;
    if (status == -EPROTO)
        fail("%s is damaged, or was made by another version of pmcb; collect it with that version, "
             "or remove it",
             live->run.arena_path);
    else if (status != -ENOENT)
        fail("cannot open %s: %s; collect it as the user who recorded it", live->run.arena_path,
             strerror(-status));
    live_run_close(live);
    return NULL;
}

bool live_run_file_of_memory(const char *arena_path, char run_file[PATH_MAX])
{
    struct arena_header header = {0};
    int fd = open_plainly(arena_path, O_RDONLY);
    if (fd < 0)
        return false;
    bool found = pread(fd, &header, sizeof header, 0) == sizeof header && header.magic == ARENA_MAGIC;
    close(fd);
    snprintf(run_file, PATH_MAX, "%.*s", (int)sizeof header.run_path, header.run_path);
    return found;
}

bool live_run_file_of_process(pid_t pid, char run_file[PATH_MAX])
{
    char line[2 * PATH_MAX];
    bool found = false;
    snprintf(line, sizeof line, "/proc/%d/maps", (int)pid);
    FILE *maps = fopen(line, "re");
    while (maps && !found && fgets(line, sizeof line, maps)) {
        char *path = strchr(line, '/');
        line[strcspn(line, "\n")] = '\0';
        if (path && (strstr(path, ARENA_PREFIX) == path || strstr(path, ARENA_SUFFIX)))
            found = live_run_file_of_memory(path, run_file);
    }
    if (maps)
        fclose(maps);
    return found;
}

const char *live_run_path(const struct live_run *live)
{
    return live->run.files.run_path;
}

uint64_t live_run_id(const struct live_run *live)
{
    return live->run.id;
}

void live_run_set_sampled(struct live_run *live, bool sampled)
{
    live->run.arena.header->sampled = sampled;
}

bool live_run_append(struct live_run *live, unsigned type, uint8_t *chunk, size_t size)
{
    return run_append(&live->run.files, type, chunk, size) == 0;
}

bool live_run_is_paused(const struct live_run *live)
{
    return live->run.arena.header->paused;
}

void live_run_join(const struct live_run *live)
{
    int fd = open_plainly(live->run.arena_path, O_RDWR);
    if (fd >= 0 && run_take_lock(fd, LOCK_PROCESSES))
        run_bequeath(live->run.arena.header, fd);
}

static bool is_visible(const struct live_run *live, const struct lane *lane)
{
    return lane->pid_namespace == live->pid_namespace;
}

/* Threads of one process tend to be neighbours, so the last answer is kept. */
struct liveness {
    const struct live_run *live;
    uint32_t pid;
    bool dead;
};

static bool process_is_dead(const struct lane *lane, void *context)
{
    struct liveness *known = context;
    if (!is_visible(known->live, lane))
        return false;
    if (lane->pid != known->pid) {
        known->pid = lane->pid;
        known->dead = !process_is_alive(known->pid);
    }
    return known->dead;
}

static bool always_dead(const struct lane *lane, void *context)
{
    (void)lane, (void)context;
    return true;
}

/* A thread that takes no readings may be hung, and if it is killed only we can tell for how long. */
static void check_quiet_threads(struct live_run *live, uint64_t now, uint64_t quiet_for)
{
    struct lane *lane;
    FOR_EACH_LANE (lane, &live->run.arena) {
        if (lane->state == LANE_ACTIVE && !lane->exiting && is_visible(live, lane) &&
            excess(now, lane->time) > quiet_for)
            lane_note_alive(lane, read_clock(CLOCK_MONOTONIC));
    }
}

static bool drain_rings(struct live_run *live)
{
    struct lane *lane;
    bool found = false;
    FOR_EACH_LANE (lane, &live->run.arena) {
        if (lane->state != LANE_ACTIVE || !ring_sealed_packets(&lane->ring))
            continue;
        found |= harvest_packets(&live->harvest, lane) == 0;
    }
    return found;
}

unsigned live_run_drain(struct live_run *live)
{
    if (!live->is_collector && !(live->is_collector = run_take_lock(live->run.arena_file.fd, LOCK_COLLECTOR)))
        return IDLE_PAUSE_US;
    announce_collector(live);
    bool busy = drain_rings(live);
    periods_sweep(&live->periods, &live->run);
    uint64_t now = read_clock(CLOCK_MONOTONIC);
    if (now >= live->next_round) {
        harvest_dead(&live->harvest, process_is_dead, &(struct liveness){live, 0, true});
        check_quiet_threads(live, now, ROUND_INTERVAL / 2);
        /* With thousands of threads a round is slow, and gets a twentieth of our time. */
        live->next_round = now + most(ROUND_INTERVAL, 20 * (read_clock(CLOCK_MONOTONIC) - now));
    }
    return busy ? BUSY_PAUSE_US : IDLE_PAUSE_US;
}

void live_run_process_ended(struct live_run *live, pid_t pid)
{
    uint64_t now = read_clock(CLOCK_MONOTONIC);
    struct lane *lane;
    FOR_EACH_LANE (lane, &live->run.arena) {
        /* If we were stopped meanwhile, it may have died long ago. */
        if (lane->state == LANE_ACTIVE && !lane->exiting && lane->pid == (uint32_t)pid &&
            is_visible(live, lane) && excess(now, lane->seen_alive) < 10 * ROUND_INTERVAL)
            lane_extend_life(lane, now);
    }
}

bool live_run_is_going(struct live_run *live)
{
    if (run_lock_is_held(live->run.arena_file.fd, LOCK_PROCESSES))
        return true;
    /* A process that closed every descriptor holds no lock while it execs. */
    uint64_t now = read_clock(CLOCK_MONOTONIC);
    struct lane *lane;
    FOR_EACH_LANE (lane, &live->run.arena) {
        if (lane->state == LANE_ACTIVE && is_visible(live, lane) && lane->time <= now &&
            now - lane->time < EXEC_GRACE && process_is_alive(lane->pid))
            return true;
    }
    return run_lock_is_held(live->run.arena_file.fd, LOCK_PROCESSES);
}

bool live_run_has_collector(const struct live_run *live)
{
    return run_lock_is_held(live->run.arena_file.fd, LOCK_COLLECTOR);
}

size_t live_run_processes(struct live_run *live, pid_t *pids, size_t capacity)
{
    size_t count = 0;
    struct lane *lane;
    FOR_EACH_LANE (lane, &live->run.arena) {
        pid_t pid = (pid_t)lane->pid;
        size_t at = 0;
        if (lane->state != LANE_ACTIVE || !is_visible(live, lane))
            continue;
        while (at < count && pids[at] != pid)
            at++;
        if (at == count && count < capacity && process_is_alive((uint32_t)pid))
            pids[count++] = pid;
    }
    return count;
}

bool live_run_set_paused(struct live_run *live, pid_t pid, bool paused)
{
    uint64_t now = read_clock(CLOCK_MONOTONIC);
    bool found = pid == 0;
    struct lane *lane;
    if (pid == 0)
        live->run.arena.header->paused = paused;
    FOR_EACH_LANE (lane, &live->run.arena) {
        if (lane->state == LANE_ACTIVE &&
            (pid == 0 || (lane->pid == (uint32_t)pid && is_visible(live, lane)))) {
            lane_set_paused(&live->run.arena, lane, paused, now);
            found = true;
        }
    }
    if (found)
        run_note_switch(&live->run, (uint32_t)pid, now, paused);
    return found;
}

static bool report_failure(int status, const char *path)
{
    if (status < 0)
        fail("cannot write %s: %s; make room there and collect again", path, strerror(-status));
    return status == 0;
}

static int snapshot_lanes(struct live_run *live, const struct harvest *harvest, bool going)
{
    struct liveness known = {live, 0, true};
    struct lane *lane;
    int status = 0;
    FOR_EACH_LANE (lane, &live->run.arena) {
        enum lane_state state = lane->state;
        if (status < 0 || (state != LANE_ACTIVE && state != LANE_FINISHED))
            continue;
        bool running = going && state == LANE_ACTIVE && !process_is_dead(lane, &known);
        status = harvest_snapshot(harvest, lane,
                                  lane->exiting ? ENDING_EXITED
                                  : running     ? ENDING_RUNNING
                                                : ENDING_KILLED);
    }
    return status;
}

bool live_run_snapshot(struct live_run *live, const char *directory)
{
    _Atomic uint64_t position = 0;
    struct run_files files = {.timeline_limit = UINT64_C(1) << 32, .timeline_position = &position};
    struct harvest harvest = {&live->run, &files, live->buffer, sizeof live->buffer};
    bool going = live_run_is_going(live);
    if (going)
        check_quiet_threads(live, read_clock(CLOCK_MONOTONIC), MILLISECOND);
    const char *slash = strrchr(live_run_path(live), '/');
    int status = run_files_create(&files, directory, slash ? slash + 1 : live_run_path(live));
    if (status == 0)
        status = snapshot_lanes(live, &harvest, going);
    run_files_close(&files);
    return report_failure(status, files.run_path);
}

bool live_run_write_out(struct live_run *live)
{
    return report_failure(harvest_dead(&live->harvest, always_dead, NULL), live_run_path(live));
}

bool live_run_is_damaged(const struct live_run *live)
{
    struct stat file;
    return live->run.arena.header->magic != ARENA_MAGIC ||
           (fstat(live->run.arena_file.fd, &file) == 0 &&
            (uint64_t)file.st_size < (uint64_t)live->run.arena.capacity * PAGE_BYTES);
}

void live_run_remove(struct live_run *live)
{
    live->run.arena.header->unwritten |= ARENA_CLOSED;
    unlink(live->run.arena_path);
}
