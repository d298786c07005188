/* The places after a thread's struct where its two perf rings go. With no ring there, they read as zeros. */
#include "measure/meter.h"
#include <sys/auxv.h>
#include <sys/mman.h>

static bool map_zeros(counter_page *place, size_t size, int how)
{
    return SYS(mmap, place, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | how,
               -1, 0) == (long)place;
}

void rings_reset(struct thread *thread)
{
    if (thread->counters.has_rings &&
        !map_zeros(fault_ring(thread), THREAD_BYTES - THREAD_FAULT_RING, MAP_FIXED))
        thread->counters.rings_spoilt = true;
    thread->counters.has_rings = false;
}

bool ring_map(struct thread *thread, counter_page *place, int fd, size_t data_bytes, int protection)
{
    size_t page = getauxval(AT_PAGESZ);
    for (data_bytes = most(data_bytes, page); !thread->counters.rings_spoilt; data_bytes = page) {
        if (SYS(mmap, place, page + data_bytes, protection, MAP_SHARED | MAP_FIXED, fd, 0) == (long)place)
            return thread->counters.has_rings = true;
        /* A failed mmap leaves a hole, which another thread could take before we fill it again. */
        if (!map_zeros(place, page + data_bytes, MAP_FIXED_NOREPLACE))
            thread->counters.rings_spoilt = true;
        if (data_bytes == page)
            break;
    }
    return false;
}

void attr_use_monotonic(struct perf_event_attr *attr)
{
    attr->use_clockid = 1;
    attr->clockid = CLOCK_MONOTONIC;
}
