/* Reading a counter in user space, through the first page of its perf mapping. */
#ifndef PMCB_COUNTER_PAGE_H
#define PMCB_COUNTER_PAGE_H

#include "format.h"
#include <linux/perf_event.h>
#include <stdbool.h>

#define compiler_barrier() __asm__ volatile("" ::: "memory")

#ifdef __x86_64__
#define READ_IN_USER_SPACE READ_RDPMC

static inline uint64_t read_hardware_counter(uint32_t counter)
{
    uint32_t low, high;
    /* Without the fence, RDPMC may run before the instructions that it should have counted. */
    __asm__ volatile("lfence\n rdpmc" : "=a"(low), "=d"(high) : "c"(counter));
    return (uint64_t)high << 32 | low;
}

static inline uint64_t read_cycle_clock(void)
{
    return __builtin_ia32_rdtsc();
}
#else
#define READ_IN_USER_SPACE READ_MRS

/* The register is part of the instruction, so this jumps into a table of them. */
static inline uint64_t read_hardware_counter(uint32_t counter)
{
    uint64_t value;
    __asm__ volatile(
        "adr %0, 1f\n"
        "add %0, %0, %1, lsl 3\n"
        "isb\n"
        "br %0\n"
        "1:\n"
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30\n"
        "mrs %0, pmevcntr\\n\\()_el0\n"
        "b 2f\n"
        ".endr\n"
        "mrs %0, pmccntr_el0\n"
        "b 2f\n"
        "mrs %0, s3_3_c9_c4_0\n" /* pmicntr_el0, the fixed instruction counter */
        "2:"
        : "=&r"(value)
        : "r"((uint64_t)(counter < 32 ? counter : 32)));
    return value;
}

static inline uint64_t read_cycle_clock(void)
{
    uint64_t value;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(value));
    return value;
}
#endif

typedef const volatile struct perf_event_mmap_page counter_page;

/* For a new event. arm64 sets the flag even while kernel.perf_user_access is 0, but then hides the index. */
static inline bool counter_page_is_readable(counter_page *page)
{
#ifdef __aarch64__
    return page->cap_user_rdpmc && page->index;
#else
    return page->cap_user_rdpmc;
#endif
}

/* Only for the thread that the event counts. An event that is off the PMU has its count in `offset`. */
static inline uint64_t counter_page_count(counter_page *page)
{
    uint64_t count;
    uint32_t sequence;
    do {
        sequence = page->lock;
        compiler_barrier();
        uint32_t index = page->index;
        count = (uint64_t)page->offset;
        if (index && page->cap_user_rdpmc) {
            unsigned unused_bits = (64 - page->pmc_width) & 63;
            count += (uint64_t)((int64_t)(read_hardware_counter(index - 1) << unused_bits) >> unused_bits);
        }
        compiler_barrier();
    } while (page->lock != sequence);
    return count;
}

struct counter_times {
    uint64_t enabled, running;
};

/* Where the kernel does not share its clock, these date from the last time it scheduled the event. */
static inline struct counter_times counter_page_times(counter_page *page)
{
    struct counter_times times;
    uint32_t sequence;
    do {
        sequence = page->lock;
        compiler_barrier();
        times = (struct counter_times){page->time_enabled, page->time_running};
        if (page->cap_user_time && times.enabled != times.running) {
            uint64_t cycles = read_cycle_clock();
            if (page->cap_user_time_short)
                cycles = page->time_cycles + ((cycles - page->time_cycles) & page->time_mask);
            uint64_t since = page->time_offset +
                             (uint64_t)((unsigned __int128)cycles * page->time_mult >> page->time_shift);
            times.enabled += since;
            times.running += page->index ? since : 0;
        }
        compiler_barrier();
    } while (page->lock != sequence);
    return times;
}

#endif
