/* Mapping events. A thread's two rings go after its struct; with no ring there, the places read as zeros. */
#include "measure/meter.h"
#include <sys/auxv.h>
#include <sys/mman.h>

counter_page *pages_map(int fd, size_t count)
{
    long address = SYS(mmap, NULL, count * getauxval(AT_PAGESZ), PROT_READ, MAP_SHARED, fd, 0);
    return address < 0 ? NULL : (counter_page *)address;
}

void pages_unmap(counter_page *page, size_t count)
{
    unmap_memory((void *)page, count * getauxval(AT_PAGESZ));
}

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
