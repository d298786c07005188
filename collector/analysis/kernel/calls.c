#include "analysis/kernel/calls.h"
#include "base/arrays.h"

#include "base/memory.h"
#include <inttypes.h>
#include <stdio.h>
#include <uthash.h>

enum { MAX_CALLS = 1 << 18 };

struct call_entry {
    struct kernel_call call; /* first, so that one can be had from the other */
    uint32_t number;         /* in the order of first appearance */
    UT_hash_handle hh;
    char key[];
};

struct counting {
    struct call_entry *entries;
    uint64_t *path_counts; /* the last is for the unknown path */
    size_t path_count;
};

static uint32_t number_of(const struct kernel_call *call)
{
    return call ? ((const struct call_entry *)call)->number : 0;
}

static uint64_t *count_of_path(const struct counting *counting, uint32_t path)
{
    return &counting->path_counts[path == NO_INDEX ? counting->path_count : path];
}

static const struct kernel_call *count(struct counting *counting, const struct kernel_point *point,
                                       const struct kernel_call *caller)
{
    char key[256];
    snprintf(key, sizeof key, "%" PRIu32 " %" PRIu32 " %u %s", point->path, number_of(caller), point->kind,
             point->name);
    struct call_entry *entry;
    HASH_FIND_STR(counting->entries, key, entry);
    if (!entry) {
        if (HASH_COUNT(counting->entries) == MAX_CALLS)
            return NULL;
        entry = xcalloc(1, sizeof *entry + strlen(key) + 1);
        memcpy(entry->key, key, strlen(key));
        entry->number = HASH_COUNT(counting->entries) + 1;
        entry->call = (struct kernel_call){
            point->path, point->kind, point->name, caller, caller ? caller->depth + 1 : 0, 0, point->text};
        HASH_ADD_STR(counting->entries, key, entry);
    }
    entry->call.count++;
    ++*count_of_path(counting, point->path);
    return &entry->call;
}

/* The tracer reports no returns. A function's caller is the latest one of that name, if it was traced. */
static const struct kernel_call *find_caller(const struct kernel_call *latest,
                                             const struct kernel_point *point)
{
    while (latest && strcmp(latest->name, point->text) != 0)
        latest = latest->caller;
    return latest && latest->path == point->path && latest->depth + 1 < MAX_KERNEL_DEPTH ? latest : NULL;
}

static void count_task(struct counting *counting, const struct kernel_task *task)
{
    const struct kernel_call *latest = NULL;
    for (const struct kernel_point *point = task->points; point < END_OF(task->points, task->point_count);
         point++) {
        if (point->kind == POINT_TRACEPOINT)
            count(counting, point, NULL);
        else if (point->kind == POINT_FUNCTION)
            latest = count(counting, point, find_caller(latest, point));
    }
}

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_calls(const void *left, const void *right, void *context)
{
    const struct kernel_call *a = *(struct kernel_call *const *)left,
                             *b = *(struct kernel_call *const *)right;
    if (a->path != b->path) {
        int order = compare_numbers(*count_of_path(context, b->path), *count_of_path(context, a->path));
        return order ? order : compare_numbers(a->path, b->path);
    }
    int by_depth = compare_numbers(a->depth, b->depth);
    while (a->depth > b->depth)
        a = a->caller;
    while (b->depth > a->depth)
        b = b->caller;
    while (a->caller != b->caller) {
        a = a->caller;
        b = b->caller;
    }
    if (a->count != b->count)
        return compare_numbers(b->count, a->count);
    return a == b ? by_depth : compare_numbers(number_of(a), number_of(b));
}

struct kernel_calls *kernel_calls_load(const struct profile *profile, struct kernel_trace *kernel)
{
    struct kernel_calls *calls = xcalloc(1, sizeof *calls);
    if (!kernel->tracepoints && !kernel->functions)
        return calls;
    kernel_trace_place(kernel, profile);

    struct counting counting = {NULL, xcalloc(profile->path_count + 1, sizeof(uint64_t)),
                                profile->path_count};
    for (size_t i = 0; i < kernel->task_count; i++)
        if (kernel->tasks[i].point_count && (kernel->tasks[i].traced || !profile->thread_count))
            count_task(&counting, &kernel->tasks[i]);
    for (struct call_entry *entry = counting.entries; entry; entry = entry->hh.next)
        *APPEND(calls->calls, calls->count) = &entry->call;
    HASH_CLEAR(hh, counting.entries);
    if (calls->count)
        qsort_r(calls->calls, calls->count, sizeof(struct kernel_call *), compare_calls, &counting);
    free(counting.path_counts);
    return calls;
}

void kernel_calls_free(struct kernel_calls *calls)
{
    for (size_t i = 0; i < calls->count; i++)
        free(calls->calls[i]);
    free(calls->calls);
    free(calls);
}
