#include "pmu.h"
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

enum { PAGE_BYTES = 4096, FIXED_COUNTER = 1 << 30 };
#define GARBAGE UINT64_C(0xdeadbeef)

/* So long that the real time, which a reader may add where a page does not tell its age, is as nothing. */
enum { NS_PER_INSTRUCTION = 1000000, LONGEST_STEP = 1 << 30 };

struct thread {
    struct thread *next;
    struct pmu_event *events; /* in the order in which they get counters */
    pid_t tid;
    unsigned kind;
    bool multiplexed_out, evict_in_read;
    int64_t moves_in_read;
};

struct pmu_event {
    struct pmu_event *next, *leader;
    struct thread *thread;
    struct stat file;
    struct perf_event_mmap_page *page;
    struct perf_event_attr attr;
    uint64_t id, rate;
    bool enabled, is_counting, failed;
    unsigned kind;
    uint32_t counter;
    int64_t register_value; /* before it is cut to the counter's width */
    uint64_t count, time_enabled, time_running;
};

struct pmu_options pmu_options = {.kinds = 1, .counters = 8, .width = 48};
static struct thread *threads;

#define FOR_EACH_EVENT_OF(owner, event) \
    for (struct pmu_event * (event) = (owner)->events; (event); (event) = (event)->next)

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

static bool is_enabled(const struct pmu_event *event)
{
    return event->enabled && event->leader->enabled && !event->leader->failed;
}

static unsigned group_size(const struct pmu_event *leader)
{
    unsigned size = 0;

    FOR_EACH_EVENT_OF (leader->thread, event)
        size += event->leader == leader;
    return size;
}

/* The clock's multiplier is 0, so that `time_offset` alone is the page's age. */
static void reprogram(struct pmu_event *event, int64_t start)
{
    struct perf_event_mmap_page *page = event->page;

    event->register_value = start;
    page->index = event->is_counting && page->cap_user_rdpmc ? event->counter + 1 : 0;
    page->offset = (int64_t)event->count - (page->index ? start : 0);
    page->time_enabled = event->time_enabled;
    page->time_running = event->time_running;
    page->time_offset = 0;
    page->lock += 2;
}

/* After the first group that does not fit, the kernel tries no more. */
static void place_groups(struct thread *thread, bool pinned, unsigned *room)
{
    bool may_add = true;

    FOR_EACH_EVENT_OF (thread, leader) {
        if (leader->leader != leader || leader->attr.pinned != pinned)
            continue;
        bool wants = is_enabled(leader) && leader->kind == thread->kind && !thread->multiplexed_out;
        bool gets = wants && may_add && group_size(leader) <= *room;

        may_add &= gets || !wants;
        leader->failed |= pinned && wants && !gets;
        *room -= gets ? group_size(leader) : 0;
        FOR_EACH_EVENT_OF (thread, event) {
            if (event->leader != leader)
                continue;
            /* The page of another kind of core is left as it was. */
            bool is_touched = event->is_counting || event->kind == thread->kind;

            event->is_counting = gets;
            if (is_touched)
                reprogram(event, -longest_period());
        }
    }
}

/* Like the kernel, starts each counter far below zero, so that a reader has to extend its sign. */
static void reschedule(struct thread *thread)
{
    unsigned room = pmu_options.counters - pmu_options.watchdog;

    place_groups(thread, true, &room);
    place_groups(thread, false, &room);
}

static uint64_t age_pages(struct thread *thread, uint64_t instructions)
{
    uint64_t time = (instructions < LONGEST_STEP ? instructions : LONGEST_STEP) * NS_PER_INSTRUCTION;

    FOR_EACH_EVENT_OF (thread, event)
        event->page->time_offset += time;
    return time;
}

/* Only an overflow brings in the kernel, and until then the pages grow stale. */
static void retire(struct thread *thread, uint64_t instructions)
{
    uint64_t time = age_pages(thread, instructions);

    FOR_EACH_EVENT_OF (thread, event) {
        event->time_enabled += is_enabled(event) ? time : 0;
        if (event->is_counting) {
            event->time_running += time;
            event->count += instructions * event->rate;
            event->register_value += (int64_t)(instructions * event->rate);
        }
        if (event->register_value > longest_period())
            reprogram(event, -longest_period());
    }
}

static unsigned kind_of(const struct perf_event_attr *attr)
{
    uint32_t type = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE
                        ? (uint32_t)(attr->config >> 32)
                        : attr->type;

    return type < SECOND_PMU_TYPE ? 0 : 1 + type - SECOND_PMU_TYPE;
}

bool pmu_owns(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE ||
           attr->type == PERF_TYPE_RAW ||
           (attr->type >= SECOND_PMU_TYPE && kind_of(attr) < pmu_options.kinds);
}

/* A group is checked against an empty PMU. This one has no interrupt, so it cannot sample. */
int pmu_refusal(const struct perf_event_attr *attr, const struct pmu_event *leader)
{
    if (attr->sample_period || (pmu_options.needs_host_only && !attr->exclude_guest))
        return EOPNOTSUPP;
    if (leader && (attr->pinned || leader->leader != leader || kind_of(attr) != leader->kind ||
                   group_size(leader) == pmu_options.counters))
        return EINVAL;
    return 0;
}

static uint64_t rate_of(const struct perf_event_attr *attr)
{
    if (attr->type == PERF_TYPE_HARDWARE && (uint32_t)attr->config == PERF_COUNT_HW_INSTRUCTIONS)
        return 1;
    if (attr->type == PERF_TYPE_HARDWARE && (uint32_t)attr->config == PERF_COUNT_HW_CPU_CYCLES)
        return 2;
    return 3;
}

void pmu_open(pid_t tid, const struct perf_event_attr *attr, struct pmu_event *leader, int fd)
{
    static uint32_t opened;
    struct pmu_event *event = allocate(sizeof *event);

    if (ftruncate(fd, PAGE_BYTES) || fstat(fd, &event->file))
        err(125, "event page");
    event->page = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (event->page == MAP_FAILED)
        err(125, "event page");
    event->kind = kind_of(attr);
    event->page->cap_bit0_is_deprecated = 1;
    event->page->cap_user_rdpmc = !(pmu_options.forbid_rdpmc >> event->kind & 1);
    event->page->cap_user_time = !pmu_options.hides_time;
    event->page->pmc_width = pmu_options.width;

    event->thread = thread_of(tid);
    event->leader = leader ? leader : event;
    event->counter = opened++;
    event->id = UINT64_C(1) << 40 | opened;
    event->attr = *attr;
    event->rate = rate_of(attr);
    event->enabled = !attr->disabled;
    LL_APPEND(event->thread->events, event);
    reschedule(event->thread);
}

struct pmu_event *pmu_find(dev_t device, ino_t inode)
{
    for (struct thread *thread = threads; thread; thread = thread->next)
        FOR_EACH_EVENT_OF (thread, event)
            if (event->file.st_dev == device && event->file.st_ino == inode)
                return event;
    return NULL;
}

void pmu_forget_unused(pid_t tid, bool (*is_in_use)(pid_t, ino_t))
{
    struct thread *thread = thread_of(tid);

    for (struct pmu_event **link = &thread->events, *gone; (gone = *link);) {
        if (is_in_use(tid, gone->file.st_ino)) {
            link = &gone->next;
            continue;
        }
        *link = gone->next;
        FOR_EACH_EVENT_OF (thread, event)
            event->leader = event->leader == gone ? event : event->leader;
        munmap(gone->page, PAGE_BYTES);
        free(gone);
    }
}

uint64_t pmu_id(const struct pmu_event *event)
{
    return event->id;
}

void pmu_enable(struct pmu_event *leader, bool enabled)
{
    leader->enabled = enabled;
    reschedule(leader->thread);
    if (!pmu_options.is_verbose || leader->attr.pinned)
        return;
    fputs("fakepmu: group", stderr);
    FOR_EACH_EVENT_OF (leader->thread, event)
        if (event->leader == leader)
            fprintf(stderr, " %u:%llx", event->attr.type, event->attr.config);
    fputs("\n", stderr);
}

size_t pmu_read(struct pmu_event *event, uint64_t words[PMU_READ_WORDS])
{
    uint64_t format = event->attr.read_format;
    size_t count = 0;

    if (event->leader->failed)
        return 0;
    words[count++] = format & PERF_FORMAT_GROUP ? group_size(event->leader) : event->count;
    if (format & PERF_FORMAT_TOTAL_TIME_ENABLED)
        words[count++] = event->time_enabled;
    if (format & PERF_FORMAT_TOTAL_TIME_RUNNING)
        words[count++] = event->time_running;
    FOR_EACH_EVENT_OF (event->thread, member) {
        if (format & PERF_FORMAT_GROUP ? member->leader != event->leader : member != event)
            continue;
        if (format & PERF_FORMAT_GROUP)
            words[count++] = member->count;
        if (format & PERF_FORMAT_ID)
            words[count++] = member->id;
    }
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
    FOR_EACH_EVENT_OF (thread_of(tid), event) {
        if (event->page->index && event->counter == counter) {
            *value = read_register(event);
            return true;
        }
    }
    return false;
}

/* The first group goes to the back. */
static void rotate(struct thread *thread)
{
    const struct pmu_event *leader = thread->events;

    for (unsigned left = leader ? group_size(leader) : 0; left; left--) {
        struct pmu_event *event = thread->events;

        while (event->leader != leader)
            event = event->next;
        LL_DELETE(thread->events, event);
        LL_APPEND(thread->events, event);
    }
}

void pmu_step(pid_t tid, enum fakepmu_step step, int64_t n)
{
    struct thread *thread = thread_of(tid);

    switch (step) {
    case FAKEPMU_RETIRE:
        retire(thread, (uint64_t)n);
        return;
    case FAKEPMU_SET_REGISTERS:
        FOR_EACH_EVENT_OF (thread, event)
            reprogram(event, n);
        return;
    case FAKEPMU_MOVE_IN_READ:
        thread->moves_in_read = n;
        return;
    case FAKEPMU_EVICT_IN_READ:
        thread->evict_in_read = true;
        return;
    case FAKEPMU_SCHEDULE:
        thread->multiplexed_out = !n;
        break;
    case FAKEPMU_MIGRATE:
        thread->kind = (unsigned)n;
        break;
    case FAKEPMU_ROTATE:
        rotate(thread);
        break;
    case FAKEPMU_SLEEP:
        age_pages(thread, (uint64_t)n);
        break;
    }
    reschedule(thread);
}
