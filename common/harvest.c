#include "common/harvest.h"
#include "common/ring.h"
#include "common/snapshot.h"
#include "common/system.h"
#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { HEADER_BYTES = sizeof(struct chunk_header) };

static int store_packets(const struct harvest *harvest, struct lane *lane, bool is_snapshot)
{
    /* Small chunks let a small timeline be overwritten a little at a time. */
    struct ring_batch batch = {
        .bytes = harvest->buffer + HEADER_BYTES,
        .capacity =
            least(harvest->buffer_size - HEADER_BYTES, most(harvest->files->timeline_limit / 8, PAGE_BYTES)),
        .from = lane->ring.tail,
    };
    /* The writer may be as fast as we are, so this stops after a full ring at most. */
    for (size_t stored = 0; !batch.complete && stored < 16 << 20; stored += batch.size + PAGE_BYTES) {
        if (!ring_copy(&harvest->run->arena, &lane->ring, &batch, is_snapshot)) {
            batch.from = lane->ring.tail;
            batch.complete = false;
            continue;
        }
        int status = batch.size ? run_append_timeline(harvest->files, harvest->buffer, batch.size) : 0;
        if (status < 0)
            return status;
        if (!is_snapshot)
            ring_release(&lane->ring, &batch);
        batch.from = batch.to;
    }
    return 0;
}

int harvest_packets(const struct harvest *harvest, struct lane *lane)
{
    return ring_sealed_packets(&lane->ring) ? store_packets(harvest, lane, false) : 0;
}

int harvest_open_packet(const struct harvest *harvest, struct lane *lane)
{
    return store_packets(harvest, lane, true);
}

int harvest_snapshot(const struct harvest *harvest, struct lane *lane, enum thread_ending ending)
{
    /* Copied first, so that it counts no record that the timeline does not hold yet. */
    struct lane copy;
    memcpy(&copy, lane, sizeof copy);
    atomic_thread_fence(memory_order_acquire);

    size_t capacity = HEADER_BYTES + snapshot_capacity(&copy);
    uint8_t *chunk = capacity <= harvest->buffer_size ? harvest->buffer : map_memory(capacity);
    if (!chunk)
        return -ENOMEM;
    size_t size = snapshot_write(&harvest->run->arena, &copy, harvest->run->id, ending, chunk + HEADER_BYTES);
    int status = run_append(harvest->files, CHUNK_THREAD, chunk, size);
    if (chunk != harvest->buffer)
        unmap_memory(chunk, capacity);
    if (status == 0)
        harvest_open_packet(harvest, lane);
    return status;
}

int harvest_lane(const struct harvest *harvest, struct lane *lane, enum lane_state from, enum lane_state to)
{
    struct arena *arena = &harvest->run->arena;
    /* The state changes only afterwards: if we die here, the next to come stores the lane again. */
    uint64_t id = lane->id;
    int status = harvest_snapshot(harvest, lane, lane->exiting ? ENDING_EXITED : ENDING_KILLED);
    if (status < 0 || lane->id != id || !lane_change_state(lane, from, LANE_CLAIMED))
        return status;
    lane->ring.tail = lane->ring.head;
    arena->header->unwritten--;
    if (to == LANE_FREE)
        arena_free_lane(arena, lane);
    else
        lane->state = to;
    return 0;
}

/* Threads die together, so each lived until the last sign of any. Whether it ran meanwhile is not known. */
static void share_last_sign(struct arena *arena, struct lane *killed)
{
    struct lane *lane;
    uint64_t last = 0;
    FOR_EACH_LANE (lane, arena) {
        if (lane->process == killed->process && lane->state == LANE_ACTIVE)
            last = most(last, most(lane->time, lane->seen_alive));
    }
    FOR_EACH_LANE (lane, arena) {
        if (lane->process == killed->process && lane->state == LANE_ACTIVE && !lane->exiting)
            lane_extend_life(lane, last);
    }
}

int harvest_dead(const struct harvest *harvest, harvest_is_dead *is_dead, void *context)
{
    struct arena *arena = &harvest->run->arena;
    struct lane *lane;
    uint64_t shared = 0;
    int failure = 0;
    FOR_EACH_LANE (lane, arena) {
        enum lane_state state = lane->state;
        if (state == LANE_FINISHED || (state == LANE_ACTIVE && is_dead(lane, context))) {
            if (state == LANE_ACTIVE && !lane->exiting && lane->process != shared)
                share_last_sign(arena, lane);
            shared = lane->exiting ? shared : lane->process;
            int status = harvest_lane(harvest, lane, state, LANE_FREE);
            failure = status < 0 ? status : failure;
        } else if (state == LANE_WRITTEN && is_dead(lane, context) &&
                   lane_change_state(lane, state, LANE_CLAIMED)) {
            arena_free_lane(arena, lane);
        }
    }
    return failure;
}

/* /proc may belong to another pid namespace, where our numbers mean other processes. */
static bool proc_is_ours(void)
{
    char self[16] = "", expected[16];
    snprintf(expected, sizeof expected, "%ld", SYS(getpid));
    return SYS(readlinkat, AT_FDCWD, "/proc/self", self, sizeof self - 1) > 0 && !strcmp(self, expected);
}

/* Reads "pid (name) S ...", and returns what follows the name. */
static const char *read_status(const char *path, char *line, size_t size)
{
    const char *end = read_text(path, line, size) ? strrchr(line, ')') : NULL;
    return end && end[1] && strchr(line, '(') ? end + 2 : NULL;
}

bool process_is_alive(uint32_t pid)
{
    enum { FIELDS_BEFORE_THREADS = 17 };
    char path[64], line[512];
    if ((int32_t)pid <= 0 || SYS(kill, pid, 0) == -ESRCH)
        return false;
    snprintf(path, sizeof path, "/proc/%u/stat", pid);
    const char *field = read_status(path, line, sizeof line);
    if (!field || *field != 'Z' || !proc_is_ours())
        return true;
    /* A main thread that has ended shows as a zombie while the others go on. */
    for (int i = 0; field && i < FIELDS_BEFORE_THREADS; i++)
        field = strchr(field + 1, ' ');
    return field && strncmp(field, " 1 ", 3) != 0;
}

void lane_extend_life(struct lane *lane, uint64_t end)
{
    if (end <= most(lane->seen_alive, lane->time))
        return;
    if (lane->seen_alive > lane->time) {
        uint64_t cpu = excess(lane->seen_alive_cpu, lane_cpu_clock(lane)),
                 span = lane->seen_alive - lane->time;
        lane->seen_alive_cpu += scale(end - lane->seen_alive, least(cpu, span), span);
    } else {
        lane->seen_alive_cpu = lane_cpu_clock(lane) + (lane->is_in_call ? 0 : end - lane->time);
    }
    lane->seen_alive = end;
}

void lane_note_alive(struct lane *lane, uint64_t now)
{
    char path[64], line[512];
    snprintf(path, sizeof path, "/proc/%u/task/%u/stat", lane->pid, lane->tid);
    const char *state = read_status(path, line, sizeof line);
    if (!state || *state == 'Z' || *state == 'X' || !proc_is_ours())
        return;
    const char *name = strchr(line, '(') + 1;
    snprintf(lane->name, sizeof lane->name, "%.*s", (int)(state - 2 - name), name);
    snprintf(path, sizeof path, "/proc/%u/task/%u/schedstat", lane->pid, lane->tid);
    long cpu = read_number(path, 0);
    if (cpu > 0) {
        lane->seen_alive_cpu = (uint64_t)cpu;
        lane->seen_alive = now;
    }
}
