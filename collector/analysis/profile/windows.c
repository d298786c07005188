/* Makes windows of the times at which recording was paused and resumed. */
#include "analysis/profile/source.h"
#include "base/arrays.h"
#include "common/switches.h"

/* As many as can be chosen from, and few enough to search one by one. */
enum { MAX_SWITCHES = 1 << 14 };

/* A SWITCH chunk is these four varints. */
struct pause_switch {
    uint64_t run, pid, time, is_paused;
};

static int by_time(const void *a, const void *b)
{
    return ORDER(((const struct pause_switch *)a)->time, ((const struct pause_switch *)b)->time);
}

static int by_start(const void *left, const void *right)
{
    const struct window *a = left, *b = right;
    int order = ORDER(a->run, b->run);
    order = order ? order : ORDER(a->time.start, b->time.start);
    return order ? order : ORDER(a->pid, b->pid);
}

static struct pause_switch *read_switches(const struct profile *profile, size_t *count)
{
    struct pause_switch *switches = NULL;
    struct chunk_reader *reader = profile_open_chunks(profile);
    for (struct chunk chunk;
         *count < MAX_SWITCHES && chunk_reader_next(reader, CHUNKS_OF(CHUNK_SWITCH), &chunk);) {
        struct wire_reader in = wire_reader(chunk.bytes, chunk.size);
        struct pause_switch read = {.run = profile_find_run(profile, get_varint(&in))};
        read.pid = get_varint(&in);
        read.time = get_varint(&in);
        read.is_paused = get_varint(&in);
        if (!in.failed && read.run != NO_INDEX)
            *APPEND(switches, *count) = read;
    }
    chunk_reader_close(reader);
    if (switches)
        SORT(switches, *count, by_time);
    return switches;
}

static struct time_range life_of(const struct profile *profile, const struct window *owner)
{
    struct time_range life = {UINT64_MAX, 0};
    for (const struct thread *thread = profile->threads;
         thread < END_OF(profile->threads, profile->thread_count); thread++) {
        if (window_covers(owner, thread)) {
            life.start = thread->start < life.start ? thread->start : life.start;
            life.end = thread->end > life.end ? thread->end : life.end;
        }
    }
    return life;
}

/* A process follows its own switches and those of its whole run. */
static void add_windows(struct profile *profile, struct window window, const struct pause_switch *switches,
                        size_t count)
{
    struct time_range life = life_of(profile, &window);
    const char *setting = run_setting(&profile->runs[window.run], "PMCB_PAUSED");
    bool is_paused = setting && strcmp(setting, "1") == 0;
    window.time.start = life.start;
    for (const struct pause_switch *next = switches; next <= switches + count; next++) {
        bool is_last = next == switches + count;
        if (!is_last && (next->run != window.run || (next->pid && next->pid != window.pid)))
            continue;
        uint64_t time = is_last || next->time > life.end ? life.end
                        : next->time > life.start        ? next->time
                                                         : life.start;
        bool pauses = is_last || next->is_paused;
        window.time.end = time;
        if (pauses && !is_paused && time > window.time.start)
            *APPEND(profile->windows, profile->window_count) = window;
        if (is_paused)
            window.time.start = time;
        is_paused = pauses;
    }
}

void find_windows(struct profile *profile)
{
    if (!profile->source->has_switches)
        return;
    size_t count = 0;
    struct pause_switch *switches = read_switches(profile, &count);
    for (size_t i = 0; i < count; i++) {
        bool is_first = true;
        for (size_t earlier = i; is_first && earlier-- > 0;)
            is_first = switches[earlier].run != switches[i].run || switches[earlier].pid != switches[i].pid;
        if (is_first)
            add_windows(profile,
                        (struct window){.run = (uint32_t)switches[i].run, .pid = (uint32_t)switches[i].pid},
                        switches, count);
    }
    if (count >= MAX_NOTED_SWITCHES)
        profile_add_notice(profile, NOTICE_INFO,
                           "recording was paused so often that only the first windows are listed");
    free(switches);
    SORT(profile->windows, profile->window_count, by_start);
}
