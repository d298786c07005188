/* Choosing how each event is read, and opening it that way for a thread. */
#include "image/modules.h"
#include "measure/meter.h"
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

/* A thread with perf events takes more mappings, and locked memory. */
enum { MAX_THREADS_WITH_PERF = 2048, TIMED_READS = 4 };

static struct choice {
    enum read_method method;
    unsigned parts;
    struct perf_event_attr attrs[MAX_CORE_KINDS];
} choices[MAX_EVENTS];

static bool is_software(const struct event *event, uint64_t config)
{
    return event->type == PERF_TYPE_SOFTWARE && event->config == config;
}

static bool is_fault(const struct event *event)
{
    return is_software(event, PERF_COUNT_SW_PAGE_FAULTS) ||
           is_software(event, PERF_COUNT_SW_PAGE_FAULTS_MIN) ||
           is_software(event, PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

/* These come with a fault or a context switch, which hooks notice, so they can be placed exactly. */
static bool is_noticed(const struct event *event)
{
    return is_fault(event) || is_software(event, PERF_COUNT_SW_CONTEXT_SWITCHES) ||
           is_software(event, PERF_COUNT_SW_CPU_MIGRATIONS);
}

static counter_page *map_pages(int fd, size_t count)
{
    long address = SYS(mmap, NULL, count * getauxval(AT_PAGESZ), PROT_READ, MAP_SHARED, fd, 0);
    return address < 0 ? NULL : (counter_page *)address;
}

static void unmap_pages(counter_page *page, size_t count)
{
    unmap_memory((void *)page, count * getauxval(AT_PAGESZ));
}

/* A hypervisor may trap the instruction, which can cost more than the system call. */
static bool user_read_is_faster(counter_page *page, int fd)
{
    uint64_t user = UINT64_MAX, kernel = UINT64_MAX, values[3];
    for (int i = 0; i < TIMED_READS; i++) {
        uint64_t start = clock_monotonic();
        counter_page_count(page);
        uint64_t middle = clock_monotonic();
        SYS(ioctl, fd, PERF_EVENT_IOC_ID, values);
        SYS(read, fd, values, sizeof values);
        user = least(user, middle - start);
        kernel = least(kernel, clock_monotonic() - middle);
    }
    return user <= kernel;
}

/* Returns 0, or why the event does not open. */
static int choose(const struct event *event, struct choice *choice)
{
    choice->parts = event_attrs(event, choice->attrs);
    choice->method = is_noticed(event) && !rules.tracepoint_count ? READ_RING : READ_SYSCALL;
    if (is_fault(event) && !event->kernel)
        return 0; /* getrusage() can stand in */
    int fd = event_open(&choice->attrs[0], -1);
    if (fd < 0)
        return -fd;
    if (event_is_hardware(event->type) && process.settings.read != PREFER_SYSCALL) {
        counter_page *page = map_pages(fd, 1);
        if (page && counter_page_is_readable(page) &&
            (process.settings.read == PREFER_USER || user_read_is_faster(page, fd)))
            choice->method = READ_IN_USER_SPACE;
        unmap_pages(page, 1);
    }
    SYS(close, fd);
    return 0;
}

static void report_missing(const char *names, int error, bool kernel_mode)
{
    char reason[MESSAGE_BYTES];
    event_explain_failure(error, kernel_mode, reason);
    notice("not counting %s: %s", names, reason);
    process.explained_error = error;
}

void counters_choose(void)
{
    struct event_list *list = &process.events;
    char missing[MESSAGE_BYTES / 2] = "";
    unsigned kept = 0;
    int last_error = 0;
    bool kernel_mode = false;
    for (unsigned i = 0; i < list->count; i++) {
        int error = choose(&list->events[i], &choices[kept]);
        if (!error) {
            list->events[kept++] = list->events[i];
            continue;
        }
        if (last_error && error != last_error) {
            report_missing(missing, last_error, kernel_mode);
            missing[0] = '\0';
        }
        size_t used = strlen(missing);
        snprintf(missing + used, sizeof missing - used, "%s%s", used ? ", " : "", list->events[i].name);
        kernel_mode = (used && kernel_mode) || list->events[i].kernel;
        last_error = error;
    }
    list->count = kept;
    if (last_error)
        report_missing(missing, last_error, kernel_mode);
}

bool event_file_keep(struct event_file *file, int fd)
{
    *file = (struct event_file){descriptor_move_high(fd), 0};
    if (file->fd >= 0)
        SYS(ioctl, file->fd, PERF_EVENT_IOC_ID, &file->id);
    return file->fd >= 0;
}

void event_file_close(struct event_file *file)
{
    if (file->fd > 0 && event_file_is_ours(file))
        SYS(close, file->fd);
    file->fd = 0;
}

/* The ring is never read out: mapped read-only it overwrites itself, and its head counts the records. */
static int open_ring(struct perf_event_attr attr)
{
    attr.sample_period = 1;
    attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TIME;
    attr.watermark = 1;
    attr.wakeup_watermark = UINT32_MAX;
    attr_use_monotonic(&attr);
    return event_open(&attr, -1);
}

static bool watch_faults(struct thread *thread, struct perf_event_attr attr)
{
    /* Only code without hooks needs every fault's address. */
    size_t bytes = thread->serial == 1 && !process.has_hooks && !process.was_forked ? FAULT_RING_BYTES : 0;
    int fd = open_ring(attr);
    if (fd < 0)
        return false;
    bool mapped = ring_map(thread, fault_ring(thread), fd, bytes, PROT_READ);
    SYS(close, fd);
    return mapped;
}

/* Hooks watch one ring. If several kinds of fault are counted, it is one that moves for them all. */
static int open_watched_ring(struct thread *thread)
{
    struct perf_event_attr all = {0};
    int only = -1, kinds = 0;
    for (unsigned i = 0; i < process.events.count; i++) {
        const struct event *event = &process.events.events[i];
        if (!is_fault(event) || choices[i].method != READ_RING)
            continue;
        only = (int)i;
        if (kinds++ == 0)
            all = choices[i].attrs[0];
        else
            all.config = PERF_COUNT_SW_PAGE_FAULTS;
        all.exclude_user &= !event->user;
        all.exclude_kernel &= !event->kernel;
    }
    return kinds && watch_faults(thread, all) && kinds == 1 ? only : -1;
}

static bool open_part(struct thread *thread, struct counter *counter, struct perf_event_attr attr,
                      unsigned part)
{
    int leader = thread->counters.group[0].fd;
    attr_use_monotonic(&attr);
    int fd = counter->method == READ_RING ? open_ring(attr) : event_open(&attr, leader > 0 ? leader : -1);
    if (fd < 0)
        return false;
    if (counter->method == READ_SYSCALL)
        return event_file_keep(&counter->files[part], fd);
    /* The mapping keeps the event alive. */
    counter->pages[part] = map_pages(fd, counter->method == READ_RING ? 2 : 1);
    SYS(close, fd);
    return counter->pages[part];
}

static void close_counter(struct thread *thread, struct counter *counter)
{
    for (unsigned part = 0; part < counter->parts; part++) {
        event_file_close(&counter->files[part]);
        if (counter->pages[part] != fault_ring(thread))
            unmap_pages(counter->pages[part], counter->method == READ_RING ? 2 : 1);
    }
    *counter = (struct counter){0};
}

static bool open_counter(struct thread *thread, unsigned index, enum read_method method)
{
    struct counter *counter = &thread->counters.each[index];
    *counter = (struct counter){.method = method, .parts = choices[index].parts};
    for (unsigned part = 0; part < counter->parts; part++) {
        if (!open_part(thread, counter, choices[index].attrs[part], part)) {
            close_counter(thread, counter);
            return false;
        }
    }
    return true;
}

void counter_reopen(struct thread *thread, void *index)
{
    unsigned column = (unsigned)(uintptr_t)index;
    struct counter *counter = &thread->counters.each[column];
    uint64_t last = counter->last;
    if (thread->tid != (uint32_t)SYS(gettid))
        return; /* a vfork child closed its own copy */
    close_counter(thread, counter);
    if (!event_file_is_ours(&thread->counters.group[0]))
        thread->counters.group[0].fd = 0;
    open_counter(thread, column, READ_SYSCALL);
    counter->last = counter->base = last;
    thread->lane->event[column].method = counter->method;
    notice("the program closed a counter's descriptor, so a little of %s went uncounted",
           process.events.events[column].name);
}

void counters_close_descriptors(struct thread *thread)
{
    struct counters *counters = &thread->counters;
    for (unsigned i = 0; i < process.events.count; i++)
        for (unsigned part = 0; part < counters->each[i].parts; part++)
            event_file_close(&counters->each[i].files[part]);
    for (unsigned i = 0; i < COUNT_OF(counters->group); i++)
        event_file_close(&counters->group[i]);
}

static void open_any_way(struct thread *thread, unsigned index, bool may_use_perf)
{
    const struct event *event = &process.events.events[index];
    enum read_method method = choices[index].method;
    bool is_watched = method != READ_RING || !is_fault(event) || fault_ring(thread)->data_size;
    if (may_use_perf && ((is_watched && open_counter(thread, index, method)) ||
                         (method == READ_IN_USER_SPACE && open_counter(thread, index, READ_SYSCALL))))
        return;
    if (is_fault(event) && event->user)
        thread->counters.each[index].method = READ_RUSAGE;
    else
        notice("some threads did not count %s: descriptors or perf's locked memory ran out", event->name);
}

void counters_open(struct thread *thread)
{
    struct counters *counters = &thread->counters;
    bool may_use_perf = thread->serial <= MAX_THREADS_WITH_PERF;
    counters_close_descriptors(thread);
    for (unsigned i = 0; i < process.events.count; i++)
        close_counter(thread, &counters->each[i]);
    rings_reset(thread);

    int ticks = may_use_perf ? ticks_open(thread) : -1;
    int watched = may_use_perf ? open_watched_ring(thread) : -1;
    tracepoints_open_leader(thread);
    counters->has_polled = false;
    counters->needs_usage = ticks < 0;
    for (unsigned i = 0; i < process.events.count; i++) {
        struct counter *counter = &counters->each[i];
        if ((int)i == watched)
            *counter = (struct counter){.method = READ_RING, .parts = 1, .pages = {fault_ring(thread)}};
        else
            open_any_way(thread, i, may_use_perf);
        counters->has_polled |= counter->method != READ_RING && counter->method != READ_NONE;
        counters->needs_usage |= counter->method == READ_RUSAGE;
        thread->lane->event[i].method = counter->method;
        memcpy(thread->lane->event[i].name, process.events.events[i].name, EVENT_NAME_BYTES);
    }
    tracepoints_open(thread, ticks);
    if (ticks >= 0)
        SYS(close, ticks);
    else
        thread->lane->flags |= THREAD_NO_PERF;
}
