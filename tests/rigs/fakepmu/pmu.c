#include "pmu.h"
#include <err.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

enum { PAGE_BYTES = 4096, FIXED_COUNTER = 1 << 30 };
#define GARBAGE UINT64_C(0xdeadbeef)

struct thread {
    struct thread *next;
    pid_t tid;
    bool on_atom, multiplexed_out, evict_in_read;
    int64_t moves_in_read;
};

struct pmu_event {
    struct pmu_event *next;
    struct thread *thread;
    struct stat file;
    struct perf_event_mmap_page *page;
    uint64_t id, read_format, rate;
    bool enabled, for_atom;
    uint32_t counter;
    int64_t register_value; /* before it is cut to the counter's width */
    uint64_t count, time_enabled, time_running;
};

struct pmu_options pmu_options = {.width = 48};
static struct thread *threads;
static struct pmu_event *events;

#define FOR_EACH_EVENT_OF(owner, event)                                         \
    for (struct pmu_event * (event) = events; (event); (event) = (event)->next) \
        if ((event)->thread == (owner))

static void *allocate(size_t size)
{
    void *memory = calloc(1, size);

    if (!memory)
        err(125, "calloc");
    return memory;
}

static struct thread *thread_of(pid_t tid)
{
    struct thread *thread;

    LL_SEARCH_SCALAR(threads, thread, tid, tid);
    if (!thread) {
        thread = allocate(sizeof *thread);
        thread->tid = tid;
        LL_PREPEND(threads, thread);
    }
    return thread;
}

static int64_t longest_period(void)
{
    return (INT64_C(1) << (pmu_options.width - 1)) - 1;
}

static bool is_counting(const struct pmu_event *event)
{
    return event->enabled && !event->thread->multiplexed_out && event->for_atom == event->thread->on_atom;
}

static void publish(struct pmu_event *event)
{
    struct perf_event_mmap_page *page = event->page;

    page->index = is_counting(event) && !pmu_options.forbid_rdpmc ? event->counter + 1 : 0;
    page->offset = (int64_t)event->count - (page->index ? event->register_value : 0);
    page->time_enabled = event->time_enabled;
    page->time_running = event->time_running;
    page->lock += 2;
}

static void reprogram(struct pmu_event *event, int64_t start)
{
    event->register_value = start;
    publish(event);
}

/* Like the kernel, starts each counter far below zero, so that a reader has to extend its sign. */
static void reschedule(struct thread *thread)
{
    FOR_EACH_EVENT_OF (thread, event)
        reprogram(event, -longest_period());
}

/* Only an overflow brings in the kernel, so a read that retires instructions is not sent round again. */
static void retire(struct thread *thread, uint64_t instructions)
{
    FOR_EACH_EVENT_OF (thread, event) {
        event->time_enabled += event->enabled ? instructions : 0;
        if (is_counting(event)) {
            event->time_running += instructions;
            event->count += instructions * event->rate;
            event->register_value += (int64_t)(instructions * event->rate);
        }
        if (event->register_value > longest_period())
            reprogram(event, -longest_period());
    }
}

bool pmu_owns(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE ||
           attr->type == PERF_TYPE_RAW || (pmu_options.hybrid && attr->type == ATOM_PMU_TYPE);
}

static uint64_t rate_of(const struct perf_event_attr *attr)
{
    if (attr->type == PERF_TYPE_HARDWARE && (uint32_t)attr->config == PERF_COUNT_HW_INSTRUCTIONS)
        return 1;
    return attr->type == PERF_TYPE_HARDWARE && (uint32_t)attr->config == PERF_COUNT_HW_CPU_CYCLES ? 2 : 3;
}

void pmu_open(pid_t tid, const struct perf_event_attr *attr, int fd)
{
    static uint32_t opened;
    struct pmu_event *event = allocate(sizeof *event);

    if (ftruncate(fd, PAGE_BYTES) || fstat(fd, &event->file))
        err(125, "event page");
    event->page = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (event->page == MAP_FAILED)
        err(125, "event page");
    event->page->cap_bit0_is_deprecated = 1;
    event->page->cap_user_rdpmc = !pmu_options.forbid_rdpmc;
    event->page->pmc_width = pmu_options.width;

    event->thread = thread_of(tid);
    event->counter = opened++;
    event->id = UINT64_C(1) << 40 | opened;
    event->read_format = attr->read_format;
    event->rate = rate_of(attr);
    event->enabled = !attr->disabled;
    event->for_atom = attr->type == ATOM_PMU_TYPE || attr->config >> 32 == ATOM_PMU_TYPE;
    LL_PREPEND(events, event);
    reprogram(event, -longest_period());
}

struct pmu_event *pmu_find(dev_t device, ino_t inode)
{
    struct pmu_event *event = events;

    while (event && (event->file.st_dev != device || event->file.st_ino != inode))
        event = event->next;
    return event;
}

uint64_t pmu_id(const struct pmu_event *event)
{
    return event->id;
}

void pmu_enable(struct pmu_event *event, bool enabled)
{
    event->enabled = enabled;
    reprogram(event, -longest_period());
}

size_t pmu_read(struct pmu_event *event, uint64_t words[PMU_READ_WORDS])
{
    size_t count = 0;

    words[count++] = event->count;
    if (event->read_format & PERF_FORMAT_TOTAL_TIME_ENABLED)
        words[count++] = event->time_enabled;
    if (event->read_format & PERF_FORMAT_TOTAL_TIME_RUNNING)
        words[count++] = event->time_running;
    if (event->read_format & PERF_FORMAT_ID)
        words[count++] = event->id;
    retire(event->thread, pmu_options.read_cost);
    return count * sizeof *words;
}

static uint64_t read_register(struct pmu_event *event)
{
    struct thread *thread = event->thread;
    uint64_t value = (uint64_t)event->register_value & ((UINT64_C(1) << pmu_options.width) - 1);

    if (thread->moves_in_read) {
        thread->moves_in_read--;
        event->counter ^= FIXED_COUNTER;
        reprogram(event, -1000000 - thread->moves_in_read);
        return GARBAGE;
    }
    if (thread->evict_in_read) {
        thread->evict_in_read = false;
        thread->multiplexed_out = true;
        reschedule(thread);
        return GARBAGE;
    }
    retire(thread, pmu_options.read_cost);
    return value;
}

bool pmu_rdpmc(pid_t tid, uint32_t counter, uint64_t *value)
{
    struct thread *thread = thread_of(tid);

    FOR_EACH_EVENT_OF (thread, event) {
        if (event->page->index && event->counter == counter) {
            *value = read_register(event);
            return true;
        }
    }
    return false;
}

void pmu_step(pid_t tid, enum fakepmu_step step, int64_t n)
{
    struct thread *thread = thread_of(tid);

    switch (step) {
    case FAKEPMU_RETIRE:
        retire(thread, (uint64_t)n);
        FOR_EACH_EVENT_OF (thread, event)
            publish(event);
        break;
    case FAKEPMU_SET_REGISTERS:
        FOR_EACH_EVENT_OF (thread, event)
            reprogram(event, n);
        break;
    case FAKEPMU_MOVE_IN_READ:
        thread->moves_in_read = n;
        break;
    case FAKEPMU_EVICT_IN_READ:
        thread->evict_in_read = true;
        break;
    case FAKEPMU_SCHEDULE:
        thread->multiplexed_out = !n;
        reschedule(thread);
        break;
    case FAKEPMU_MIGRATE:
        thread->on_atom = n;
        reschedule(thread);
        break;
    }
}
