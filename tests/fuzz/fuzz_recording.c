/*
 * What RUN, SYMBOLS, THREAD, TIMELINE and END chunks hold, through every analysis. An input is a
 * series of chunks, each a byte for its type, two for its size, and its payload.
 */
#include "analysis/profile/groups.h"
#include "analysis/timeline/distribution.h"
#include "base/memory.h"
#include "common/chunk.h"
#include "format/fields.h"
#include "scratch_file.h"
#include <assert.h>
#include <string.h>

static const char *make_file(const uint8_t *data, size_t size)
{
    struct byte_buffer file = {0};
    struct file_header start = file_header_for(FILE_RECORDING);
    buffer_add(&file, &start, sizeof start);
    while (size >= 3) {
        size_t length = data[1] | data[2] << 8;
        length = length < size - 3 ? length : size - 3;
        struct chunk_header header = {.type = data[0], .stored_size = length, .size = length};
        chunk_header_seal(&header, data + 3);
        buffer_add(&file, &header, sizeof header);
        buffer_add(&file, data + 3, length);
        data += 3 + length;
        size -= 3 + length;
    }
    const char *path = scratch_file(file.bytes, file.size);
    free(file.bytes);
    return path;
}

static void check_sums(const struct profile *profile, unsigned event)
{
    uint64_t *selves = xcalloc(profile->function_count, sizeof *selves);
    for (uint32_t i = 0; i < profile->path_count; i++) {
        const struct path *path = &profile->paths[i];
        uint64_t total = path->costs.self[event];
        uint32_t next = i + 1;
        for (uint32_t child = path->first_child; child != NO_INDEX;
             child = profile->paths[child].next_sibling) {
            assert(child == next && profile->paths[child].parent == i);
            assert(profile->paths[child].depth == path->depth + 1 && path->depth < PROFILE_MAX_DEPTH);
            total += profile->paths[child].costs.total[event];
            next = profile->paths[child].end;
        }
        assert(next == path->end && total == path->costs.total[event]);
        if (i != ROOT_PATH)
            selves[path->function] += path->costs.self[event];
    }
    for (size_t i = 0; i < profile->function_count; i++)
        assert(selves[i] == profile->functions[i].costs.self[event]);
    free(selves);
}

struct watch {
    const struct profile *profile;
    struct {
        uint32_t depth;
        uint64_t time;
    } * threads;
};

static void see_call(void *context, const struct timeline_span *call)
{
    struct watch *watch = context;
    assert(call->thread < watch->profile->thread_count);
    assert(call->path != ROOT_PATH && call->path < watch->profile->path_count);
    assert(call->start <= call->end && watch->threads[call->thread].time <= call->end);
    watch->threads[call->thread].time = call->end;
    uint32_t *depth = &watch->threads[call->thread].depth;
    uint32_t around = call->costs ? --*depth : (*depth)++;
    assert(call->depth == around);
}

static void see_region(void *context, const struct timeline_span *region)
{
    assert(region->region < ((struct watch *)context)->profile->region_count && region->start <= region->end);
}

static void see_interval(void *context, const struct timeline_interval *interval)
{
    assert(interval->path < ((struct watch *)context)->profile->path_count);
    assert(interval->costs[EVENT_WALL] <= interval->end - interval->start);
}

static void see_wait(void *context, const struct timeline_wait *wait)
{
    assert(wait->path < ((struct watch *)context)->profile->path_count && wait->start <= wait->end);
}

static void see_marker(void *context, const struct timeline_marker *marker)
{
    assert(marker->path < ((struct watch *)context)->profile->path_count);
    assert(marker->size <= MAX_TEXT_BYTES && !marker->text[marker->size] && marker->time <= marker->latest);
}

static void check_timeline(const struct profile *profile)
{
    struct watch watch = {profile, xcalloc(profile->thread_count, sizeof *watch.threads)};
    timeline_walk(profile, &(struct timeline_visitor){&watch, .call_begin = see_call, .call_end = see_call,
                                                      .region_begin = see_region, .region_end = see_region,
                                                      .interval = see_interval, .wait = see_wait,
                                                      .marker = see_marker});
    for (size_t i = 0; i < profile->thread_count; i++)
        assert(watch.threads[i].depth == 0);
    free(watch.threads);

    struct distributions *all = distributions_compute(profile, NULL, NULL);
    struct distribution each;
    for (uint32_t i = 0; i < profile->function_count; i++)
        if (distribution_of_function(all, i, EVENT_WALL, &each))
            assert(each.min <= each.median && each.median <= each.max && each.p99 <= each.max);
    distributions_free(all);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    failures_hold();
    struct profile *profile = profile_read(make_file(data, size), NULL);
    failures_release();
    if (!profile)
        return 0;
    for (unsigned event = 0; event < profile->event_count; event++)
        check_sums(profile, event);
    check_timeline(profile);
    balance_free(balance_compute(profile, size % (GROUP_HOST + 1), profile->event_count - 1));
    profile_free(profile);
    return 0;
}
