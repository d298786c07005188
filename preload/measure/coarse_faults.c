#include "measure/coarse_faults.h"
#include "base/aside.h"
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

enum { FAULTS_IN_RECORD = 32, COARSE_PAGES = 2 };
enum { LEAST_LIMIT = 64, FIRST_LIMIT = 1024, MOST_LIMIT = 16384, LIMIT_FACTOR = 4 };

/* Opening the events anew costs about as much as this many records. */
enum { RECORDS_WORTH_A_STOP = 256 };

bool coarse_faults_open(struct coarse_faults *coarse, struct perf_event_attr attr, int ring_fd)
{
    attr.sample_period = FAULTS_IN_RECORD;
    attr.sample_type = 0;
    int fd = event_open(&attr, -1);
    if (fd < 0)
        return false;
    counter_page *ring = pages_map(fd, COARSE_PAGES);
    coarse->limit = coarse->limit ?: FIRST_LIMIT;
    /* No fault may come between these two. */
    if (ring && SYS(ioctl, ring_fd, PERF_EVENT_IOC_REFRESH, coarse->limit) == 0 &&
        SYS(ioctl, fd, PERF_EVENT_IOC_ENABLE, 0) == 0)
        coarse->ring = ring;
    else
        pages_unmap(ring, COARSE_PAGES);
    SYS(close, fd);
    return coarse->ring;
}

/* The ring stops sooner if its last stop was worth it, and otherwise later. */
static uint64_t next_limit(const struct coarse_faults *coarse)
{
    if (!coarse->count)
        return coarse->limit;
    return coarse->count - coarse->limit > RECORDS_WORTH_A_STOP
               ? most(coarse->limit / LIMIT_FACTOR, LEAST_LIMIT)
               : least(coarse->limit * LIMIT_FACTOR, MOST_LIMIT);
}

void coarse_faults_close(struct coarse_faults *coarse)
{
    pages_unmap(coarse->ring, COARSE_PAGES);
    *coarse = (struct coarse_faults){.limit = next_limit(coarse)};
}

/* The ring shows only whole records. So we fault until the next one comes, and take our own faults off. */
uint64_t coarse_faults_read(struct coarse_faults *coarse)
{
    size_t page = getauxval(AT_PAGESZ), size = FAULTS_IN_RECORD * page;
    long fresh = SYS(mmap, NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint64_t head = ring_head(coarse->ring), touched = 0;
    for (; fresh > 0 && touched < FAULTS_IN_RECORD && ring_head(coarse->ring) == head; touched++)
        (void)*(const volatile char *)(fresh + touched * page);
    if (fresh > 0)
        SYS(munmap, fresh, size);
    if (ring_head(coarse->ring) != head) /* locked memory comes with its pages */
        coarse->own += touched;
    uint64_t all = ring_head(coarse->ring) / sizeof(struct perf_event_header) * FAULTS_IN_RECORD;
    return coarse->count = most(excess(all, coarse->own), most(coarse->count, coarse->limit));
}
