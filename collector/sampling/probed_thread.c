/*
 * The kernel's return probes replace return addresses, which breaks exceptions and unwinding. So each
 * way out of a function has a plain probe, and the stack pointer tells which call it ends. The probes
 * are not inherited: the kernel would look for their file's name in the memory of the forking process.
 */
#include "sampling/probed_thread.h"

#include "common/system.h"
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

enum { STACK_COPY_BYTES = 8 << 10 };

/* The ring's owner reports switches, which tell a call's CPU time from its waits. */
static int open_ring(struct probed_thread *thread, size_t bytes)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .exclude_kernel = 1, .context_switch = 1};
    rings_prepare(&attr);
    if ((thread->ring.fd = event_open_on(&attr, thread->tid, -1, -1)) < 0)
        return -thread->ring.fd;
    for (size_t page = (size_t)getpagesize(); bytes >= 8 * STACK_COPY_BYTES; bytes /= 2) {
        void *memory = mmap(NULL, page + bytes, PROT_READ | PROT_WRITE, MAP_SHARED, thread->ring.fd, 0);
        if (memory != MAP_FAILED) {
            thread->ring.page = memory;
            return 0;
        }
    }
    return ENOMEM;
}

static int open_probe(struct probed_thread *thread, struct open_probe *probe, const struct probe_site *site,
                      int pmu)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", site->file);
    struct perf_event_attr attr = {.type = (uint32_t)pmu,
                                   .config1 = (uintptr_t)path,
                                   .config2 = site->offset,
                                   .sample_period = 1,
                                   .disabled = 1};
    feeds_ask_for_stack(&attr, site->entry_of ? STACK_COPY_BYTES : 0);
    rings_prepare(&attr);
    if ((probe->fd = event_open_on(&attr, thread->tid, -1, -1)) < 0)
        return -probe->fd;
    bool is_ready = ioctl(probe->fd, PERF_EVENT_IOC_SET_OUTPUT, thread->ring.fd) == 0 &&
                    ioctl(probe->fd, PERF_EVENT_IOC_ID, &probe->id) == 0;
    return is_ready ? 0 : errno;
}

static bool is_needed(const struct probe_sites *sites, const struct probe_site *site)
{
    for (size_t i = 0; i < sites->function_count; i++)
        if (!sites->functions[i].is_dropped &&
            (site->exit_of >> i & 1 || site->entry_of == &sites->functions[i]))
            return true;
    return false;
}

int probed_thread_open(struct probed_thread *thread, const struct probe_sites *sites, struct sampler *sampler,
                       int pmu, size_t ring_bytes)
{
    thread->probes = xcalloc(sites->count, sizeof *thread->probes);
    int error = open_ring(thread, ring_bytes);
    for (size_t i = 0; i < sites->count; i++) {
        thread->probes[i] = (struct open_probe){-1, .time_before = read_clock(CLOCK_MONOTONIC)};
        if (!sampler->probes) /* setting the first ones takes long enough for its rings to fill */
            sampler_drain(sampler);
        if (!error && is_needed(sites, &sites->all[i]))
            error = open_probe(thread, &thread->probes[i], &sites->all[i], pmu);
    }
    /* Exits first, so that no call that is seen to begin can end unseen. */
    for (int entries = 0; entries <= 1 && !error; entries++)
        for (size_t i = 0; i < sites->count; i++)
            if (thread->probes[i].fd >= 0 && !sites->all[i].entry_of == !entries)
                ioctl(thread->probes[i].fd, PERF_EVENT_IOC_ENABLE, 0);
    return error;
}

static void log_call(struct journal *journal, const struct logged_call *call)
{
    struct byte_buffer row = {0};
    put_logged_call(&row, call);
    buffer_add_bytes(&journal->calls, LOG_CALL, row.bytes, row.size);
    free(row.bytes);
}

static void end_call(struct probed_thread *thread, struct journal *journal, enum logged_call_kind ending)
{
    struct logged_call *call = &thread->calls[--thread->call_count].logged;
    call->kind = ending;
    call->end = ending == CALL_UNTIMED ? call->start : thread->now;
    log_call(journal, call);
}

static const struct probed_call *innermost(const struct probed_thread *thread)
{
    return thread->call_count ? &thread->calls[thread->call_count - 1] : NULL;
}

/* Calls that lie below the stack pointer were left by an exception or a longjmp. */
static void end_dead_calls(struct probed_thread *thread, struct journal *journal, uint64_t stack_pointer)
{
    for (; innermost(thread) && innermost(thread)->stack_pointer < stack_pointer; thread->jumped_out++)
        end_call(thread, journal, CALL_UNTIMED);
}

/* So were those in the very place of a new call, unless it is their tail call, which has the same caller. */
static void end_replaced_calls(struct probed_thread *thread, struct journal *journal,
                               const struct probed_call *call)
{
    const struct tree_frame *frames = journal->tree.frames;
    for (unsigned level = thread->call_count; level-- > 0;) {
        const struct probed_call *open = &thread->calls[level];
        if (open->stack_pointer != call->stack_pointer)
            return;
        if (open->function == call->function ||
            frames[open->logged.frame].parent != frames[call->logged.frame].parent)
            for (; thread->call_count > level; thread->jumped_out++)
                end_call(thread, journal, CALL_UNTIMED);
    }
}

static uint64_t frames_inside(const struct probed_call *outer, const struct walked_frame *frames,
                              size_t count)
{
    uint64_t inside = 1; /* after a tail call, the two share a frame */
    while (outer && inside < count && frames[inside].cfa && frames[inside].cfa < outer->stack_pointer)
        inside++;
    return inside;
}

/* False if the call is left to be counted as missed. */
static bool begin_call(struct probed_thread *thread, struct sampler *sampler,
                       struct probed_function *function, const struct raw_sample *raw)
{
    uint64_t stack_pointer = raw->registers.value[REGISTER_SP];
    struct sampled_thread *sampled = tasks_find(&sampler->tasks, thread->tid);

    if (!sampled || sampled->logged.number != thread->number)
        return true; /* after an exec it is another thread, with probes of its own */
    if (thread->call_count == MAX_CALL_LEVELS)
        return false;
    size_t count;
    uint32_t frame = path_of_sample(sampler, sampled, raw, &count);
    if (!count)
        return false;
    function->frame = frame;
    end_replaced_calls(thread, &sampler->journal,
                       &(struct probed_call){{.frame = frame}, stack_pointer, function});
    struct logged_call call = {.thread = thread->number,
                               .count = 1,
                               .frame = frame,
                               .level = thread->call_count,
                               .inner_frames = frames_inside(innermost(thread), sampler->frames, count),
                               .start = thread->now};
    thread->calls[thread->call_count++] = (struct probed_call){call, stack_pointer, function};
    if (!function->is_timed)
        end_call(thread, &sampler->journal, CALL_UNTIMED);
    return true;
}

struct probe_drain {
    struct probed_thread *thread;
    const struct probe_sites *sites;
    struct sampler *sampler;
};

static void take_hit(const struct probe_drain *drain, const uint64_t *words)
{
    enum { ID, IDS_OF_THREAD, TIME, REGISTERS };
    struct probed_thread *thread = drain->thread;
    size_t index = 0;
    while (index < drain->sites->count && thread->probes[index].id != words[ID])
        index++;
    if (index == drain->sites->count)
        return;
    struct probe_site *site = &drain->sites->all[index];
    struct raw_sample raw;
    feeds_decode_stack(words + REGISTERS, &raw);
    uint64_t stack_pointer = raw.registers.value[REGISTER_SP];
    site->address = raw.registers.value[REGISTER_PC];
    end_dead_calls(thread, &drain->sampler->journal, stack_pointer);
    if (site->entry_of)
        thread->probes[index].seen += begin_call(thread, drain->sampler, site->entry_of, &raw);
    while (site->exit_of && innermost(thread) && innermost(thread)->stack_pointer == stack_pointer)
        end_call(thread, &drain->sampler->journal, CALL_RETURNED);
}

static void pass_time(struct probed_thread *thread, struct journal *journal, uint64_t time)
{
    time = most(time, thread->now);
    if (thread->wait_kind)
        log_call(journal,
                 &(struct logged_call){thread->number, thread->wait_kind, .start = thread->now, .end = time});
    if (thread->wait_kind == CALL_PREEMPTED)
        thread->preempted += time - thread->now;
    thread->now = time;
}

static void take_probe_record(void *context, const struct perf_event_header *record,
                              struct record_stamp stamp)
{
    const struct probe_drain *drain = context;
    struct probed_thread *thread = drain->thread;
    bool is_switch = record->type == PERF_RECORD_SWITCH,
         is_leaving = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
    /* It may have been off its CPU when we came. */
    thread->wait_kind = is_switch && !is_leaving ? thread->wait_kind ?: CALL_BLOCKED : 0;
    pass_time(thread, &drain->sampler->journal, stamp.time);
    thread->wait_kind = !is_switch || !is_leaving                            ? 0
                        : record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? CALL_PREEMPTED
                                                                             : CALL_BLOCKED;
    if (record->type == PERF_RECORD_SAMPLE)
        take_hit(drain, (const uint64_t *)(record + 1));
    while (record->type == PERF_RECORD_LOST && thread->call_count)
        end_call(thread, &drain->sampler->journal, CALL_UNTIMED);
}

void probed_thread_drain(struct probed_thread *thread, const struct probe_sites *sites,
                         struct sampler *sampler)
{
    if (thread->ring.page)
        rings_visit_one(&sampler->feeds.rings, &thread->ring, take_probe_record,
                        &(struct probe_drain){thread, sites, sampler});
}

uint64_t probe_hits(const struct open_probe *probe)
{
    uint64_t hits;
    return probe->fd >= 0 && read(probe->fd, &hits, sizeof hits) == sizeof hits ? hits : 0;
}

void probed_thread_drop(struct probed_thread *thread, const struct probe_sites *sites,
                        struct sampler *sampler)
{
    bool are_all_dropped = true, has_dropped_call = false;
    for (size_t i = 0; i < sites->count; i++) {
        are_all_dropped &= !is_needed(sites, &sites->all[i]);
        if (thread->probes[i].fd >= 0 && !is_needed(sites, &sites->all[i]))
            ioctl(thread->probes[i].fd, PERF_EVENT_IOC_DISABLE, 0);
    }
    probed_thread_drain(thread, sites, sampler);
    for (unsigned level = 0; level < thread->call_count; level++)
        has_dropped_call |= thread->calls[level].function->is_dropped;
    pass_time(thread, &sampler->journal, read_clock(CLOCK_MONOTONIC));
    while (has_dropped_call && thread->call_count)
        end_call(thread, &sampler->journal, are_all_dropped ? CALL_STILL_OPEN : CALL_UNTIMED);
    for (size_t i = 0; i < sites->count; i++) {
        const struct probed_function *function = sites->all[i].entry_of;
        struct open_probe *probe = &thread->probes[i];
        uint64_t missed =
            function && function->is_dropped && function->frame ? excess(probe_hits(probe), probe->seen) : 0;
        probe->seen += missed;
        if (missed)
            log_call(&sampler->journal,
                     &(struct logged_call){thread->number, CALL_MISSED, missed, .frame = function->frame});
    }
}

void probed_thread_remove_unneeded(struct probed_thread *thread, const struct probe_sites *sites)
{
    for (size_t i = 0; i < sites->count; i++) {
        if (thread->probes[i].fd >= 0 && !is_needed(sites, &sites->all[i])) {
            close(thread->probes[i].fd);
            thread->probes[i].fd = -1;
        }
    }
}

void probed_thread_close(struct probed_thread *thread)
{
    if (thread->ring.page)
        munmap(thread->ring.page, thread->ring.page->data_offset + thread->ring.page->data_size);
    if (thread->ring.fd >= 0)
        close(thread->ring.fd);
    free(thread->probes);
}
