/* The steps of kernel_trace_load(), in their order, and what they share. Private to analysis/. */
#ifndef PMCB_ANALYSIS_KERNEL_STEPS_H
#define PMCB_ANALYSIS_KERNEL_STEPS_H

#include "analysis/kernel/kernel.h"
#include "analysis/timeline/timeline.h"

/* Decodes the KERNEL chunks into sources and tasks, with the times that they were stored with. */
void kernel_read(struct kernel_trace *kernel, struct profile *profile);

/* Puts the times of an imported source on CLOCK_MONOTONIC, or says why not. */
void kernel_align(struct kernel_trace *kernel, struct profile *profile, uint32_t index);

/* Finds the task of each thread. */
void kernel_join(struct kernel_trace *kernel, const struct profile *profile);

/*
 * Supposes that a source's clock is `lead` ns ahead of the threads', and looks for tasks that waited
 * or wrote markers just when a thread did. Gives the task of each thread that has none yet, or
 * NO_INDEX. The caller frees the array.
 */
uint32_t *kernel_recognise(const struct kernel_trace *kernel, const struct profile *profile, uint32_t source,
                           int64_t lead);

/* How far apart the shim and ftrace may time one context switch. */
enum { SWITCH_TOLERANCE_NS = 25 * 1000 };

/* True if the kernel would have stored that text for the marker that the shim copied. */
bool marker_texts_match(const struct timeline_marker *copy, const char *kernel_text);

/* The index of the first item, in an array sorted by its leading uint64_t, that is not before `time`. */
size_t first_at_or_after(const void *items, size_t count, size_t size, uint64_t time);

/* Orders such items, for qsort(). */
int compare_leading_times(const void *a, const void *b);

static inline uint64_t time_before(uint64_t time, uint64_t ns)
{
    return time > ns ? time - ns : 0;
}

static inline uint64_t time_apart(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

/* Keeps up to MAX_TEXT_BYTES of text until the store is freed. A store starts as NULL. */
const char *kernel_texts_add(struct kernel_texts **texts, const void *bytes, size_t size);
void kernel_texts_free(struct kernel_texts *texts);

#endif
