/*
 * A user who may not sample the kernel gets no tick during a page fault, but does get a sample of the fault.
 * So CPU time that the ticks have just missed goes to the fault's path, up to what such faults can cost.
 */
#include "common/system.h"
#include "sampling/state.h"
#include <sys/mman.h>
#include <unistd.h>

/* A program's faults are counted by perf, and find colder caches than those timed here. */
enum { TIMED_FAULTS = 256, ALLOWANCE = 3 };

static uint64_t time_a_fault(void)
{
    size_t page = (size_t)getpagesize(), size = TIMED_FAULTS * page;
    volatile char *memory = map_memory(size);
    if (!memory)
        return 0;
    madvise((void *)memory, size, MADV_NOHUGEPAGE);
    uint64_t began = read_clock(CLOCK_THREAD_CPUTIME_ID);
    for (size_t at = 0; at < size; at += page)
        memory[at] = 1;
    uint64_t spent = read_clock(CLOCK_THREAD_CPUTIME_ID) - began;
    unmap_memory((void *)memory, size);
    return spent / TIMED_FAULTS;
}

uint64_t hidden_time_of(struct sampler *sampler, struct sampled_thread *thread, const struct raw_sample *raw,
                        uint64_t time)
{
    if (sampler->feeds.sees_kernel || sampler->tasks.is_paused)
        return 0;
    uint64_t cpu = thread->logged.times[SAMPLE_CPU] + excess(time, thread->logged.end);
    if (raw->kind == SAMPLE_CPU)
        thread->sampled_cpu += raw->amount;
    if (!raw->is_fault)
        return 0;
    sampler->longest_fault = sampler->longest_fault ?: ALLOWANCE * time_a_fault();
    uint64_t affordable = raw->amount * sampler->longest_fault, tick = sampler->feeds.tick_period;
    /* What was missed long ago was something else, and up to a tick's worth may yet get its tick. */
    thread->sampled_cpu = most(thread->sampled_cpu, excess(cpu, affordable + 2 * tick));
    uint64_t hidden = least(excess(cpu, thread->sampled_cpu + tick), affordable);
    thread->sampled_cpu += hidden;
    return hidden;
}
