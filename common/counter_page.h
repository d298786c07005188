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

#define READ_REGISTER(name) __asm__ volatile("isb\n mrs %0, " name : "=r"(value))
#define EVENT_COUNTER(n)                     \
    case n:                                  \
        READ_REGISTER("pmevcntr" #n "_el0"); \
        break;
/* clang-format off */
#define TEN_EVENT_COUNTERS(tens)                                                                \
    EVENT_COUNTER(tens##0) EVENT_COUNTER(tens##1) EVENT_COUNTER(tens##2) EVENT_COUNTER(tens##3) \
    EVENT_COUNTER(tens##4) EVENT_COUNTER(tens##5) EVENT_COUNTER(tens##6) EVENT_COUNTER(tens##7) \
    EVENT_COUNTER(tens##8) EVENT_COUNTER(tens##9)
/* clang-format on */

/* The register is part of the instruction. The compiler's own jump has the landing pads that BTI needs. */
static inline uint64_t read_hardware_counter(uint32_t counter)
{
    uint64_t value;
    switch (counter) {
        TEN_EVENT_COUNTERS()
        TEN_EVENT_COUNTERS(1)
        TEN_EVENT_COUNTERS(2)
        EVENT_COUNTER(30)
    case 31:
        READ_REGISTER("pmccntr_el0");
        break;
    default:
        READ_REGISTER("s3_3_c9_c4_0"); /* pmicntr_el0, the fixed instruction counter */
    }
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
    enum { PACKED_METRICS = 1 << 29 }; /* Intel's register of top-down fractions, which is no count */
    return page->cap_user_rdpmc && !(page->index & PACKED_METRICS);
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
        unsigned unused_bits = (64 - page->pmc_width) & 63;
        uint64_t raw = page->cap_user_rdpmc && index ? read_hardware_counter(index - 1) : 0;
        count = (uint64_t)page->offset + (uint64_t)((int64_t)(raw << unused_bits) >> unused_bits);
        compiler_barrier();
    } while (page->lock != sequence);
    return count;
}

struct counter_times {
    uint64_t enabled, running;
};

struct counter_state {
    struct counter_times times; /* when the kernel last wrote the page */
    bool is_running, knows_age;
    uint64_t age; /* ns since then */
};

/* The page of an event that is off the PMU may be older than a sleep, in which no time counts as enabled. */
static inline struct counter_state counter_page_state(counter_page *page)
{
    struct counter_state state;
    uint32_t sequence;
    do {
        sequence = page->lock;
        compiler_barrier();
        state = (struct counter_state){{page->time_enabled, page->time_running}, .is_running = page->index};
        if (state.is_running && page->cap_user_time) {
            uint64_t cycles = read_cycle_clock();
            if (page->cap_user_time_short)
                cycles = page->time_cycles + ((cycles - page->time_cycles) & page->time_mask);
            uint64_t age = page->time_offset +
                           (uint64_t)((unsigned __int128)cycles * page->time_mult >> page->time_shift);
            state.age = (int64_t)age < 0 ? 0 : age;
            state.knows_age = true;
        }
        compiler_barrier();
    } while (page->lock != sequence);
    return state;
}

#endif
