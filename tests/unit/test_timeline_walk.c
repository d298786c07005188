/*
 * Feeds records to the walk and compares what it reports with a line of text. A span shows as
 * name[start,end]=wall; a round bracket marks an edge that was not observed, and ! an exact span.
 */
#include "analysis/timeline/timeline.h"
#include "format/ending.h"
#include "format/writer.h"
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

enum { ROOT, MAIN, WORK, LEAF, FRAME, READ, HOT, HELPER, PHASE, OTHER_PHASE, HOT_TOTAL, NODES };
enum { SHIM_NS = 2, THREAD_ENDS_AT = 1000 };

/* Functions have no symbols, so they are told apart by their addresses: their node numbers. */
static const char *const names[] = {"", "main", "work", "leaf", "frame", "read", "hot", "helper"};
static const uint8_t tree[NODES][3] = {
    [MAIN] = {NODE_FUNCTION, ROOT, MAIN},    [WORK] = {NODE_FUNCTION, MAIN, WORK},
    [LEAF] = {NODE_FUNCTION, WORK, LEAF},    [FRAME] = {NODE_FRAME, MAIN, FRAME},
    [READ] = {NODE_CALL, FRAME, 1},          [HOT] = {NODE_FUNCTION, MAIN, HOT},
    [HELPER] = {NODE_FUNCTION, HOT, HELPER}, [PHASE] = {NODE_REGION, ROOT, 2},
    [OTHER_PHASE] = {NODE_REGION, ROOT, 3},  [HOT_TOTAL] = {NODE_EXACT, ROOT, HOT},
};

static struct {
    struct byte_buffer packets;
    uint8_t records[512], *end;
    struct packet_header header;
    struct coverage coverage;
    uint64_t time;
    uint32_t node;
    const struct profile *profile;
    char seen[1024];
} test;

static int start(void **state __attribute__((unused)))
{
    memset(&test, 0, sizeof test);
    test.end = test.records;
    test.header.thread = 1;
    return 0;
}

static void boundary(enum record_shape shape, uint32_t node, uint64_t time, uint64_t unobserved)
{
    test.end = put_boundary(test.end, shape, (int64_t)node - test.node, time - test.time, unobserved);
    test.header.records++;
    test.node = node;
    test.time = time;
}

#define ENTER(node, time) boundary(RECORD_ENTER, node, time, 0)
#define EXIT_TO(node, time) boundary(RECORD_EXIT, node, time, 0)
#define MOVE(node, time) boundary(RECORD_MOVE, node, time, 9)

/* Numbers below 128 are their own varints. */
#define DETAIL(type, ...)                                                 \
    do {                                                                  \
        const uint8_t contents[] = {__VA_ARGS__};                         \
        test.end = put_detail(test.end, type, contents, sizeof contents); \
        test.header.records++;                                            \
    } while (0)

static void store_packet(void)
{
    test.header.size = test.end - test.records;
    buffer_add(&test.packets, &test.header, sizeof test.header);
    buffer_add(&test.packets, test.records, test.header.size);
    coverage_add(&test.coverage, &test.header);
}

static void start_packet(void)
{
    test.header =
        (struct packet_header){1, test.header.first_record + test.header.records, test.time, test.node, 0, 0};
    test.end = test.records;
}

static void add_thread(struct chunk_writer *writer, uint32_t every)
{
    struct byte_buffer thread = {0}, list = {0};
    buffer_add_number(&thread, THREAD_ID, 1);
    buffer_add_number(&thread, THREAD_END, THREAD_ENDS_AT);
    buffer_add_number(&thread, THREAD_EVERY, every);
    buffer_add_number(&thread, THREAD_MEASURED_NS, SHIM_NS);
    buffer_add_number(&thread, THREAD_UNMEASURED_PS, 1000);
    buffer_add_text(&thread, THREAD_TEXT, "read");
    buffer_add_text(&thread, THREAD_TEXT, "phase");
    buffer_add_text(&thread, THREAD_TEXT, "other");
    buffer_add_text(&list, EVENT_NAME, "faults");
    buffer_add_number(&list, EVENT_METHOD, READ_RING);
    buffer_add_bytes(&thread, THREAD_EVENT, list.bytes, list.size);
    list.size = 0;
    for (int i = 0; i < NODES; i++)
        buffer_add(&list, (uint8_t[13]){tree[i][0], tree[i][1], 0, tree[i][2], 1}, 13);
    buffer_add_bytes(&thread, THREAD_NODES, list.bytes, list.size);
    chunk_writer_add(writer, CHUNK_THREAD, thread.bytes, thread.size);
    free(thread.bytes);
    free(list.bytes);
}

static struct profile *load(uint32_t every)
{
    char path[64];
    snprintf(path, sizeof path, "/tmp/pmcb-walk-%d", getpid());
    struct chunk_writer *writer = chunk_writer_create(path, FILE_RECORDING);
    assert_non_null(writer);
    add_thread(writer, every);
    store_packet();
    chunk_writer_add(writer, CHUNK_TIMELINE, test.packets.bytes, test.packets.size);
    struct byte_buffer rows = {0};
    put_coverage(&rows, 1, &test.coverage);
    test.packets.size = 0;
    buffer_add_bytes(&test.packets, END_COVERAGE, rows.bytes, rows.size);
    chunk_writer_add(writer, CHUNK_END, test.packets.bytes, test.packets.size);
    assert_true(chunk_writer_finish(writer));
    free(rows.bytes);
    free(test.packets.bytes);

    struct profile *profile = profile_read(path, NULL);
    unlink(path);
    assert_non_null(profile);
    return profile;
}

#define SEE(...) snprintf(test.seen + strlen(test.seen), sizeof test.seen - strlen(test.seen), __VA_ARGS__)

static const char *name_of(uint32_t path)
{
    const struct function *function = &test.profile->functions[test.profile->paths[path].function];
    return function->address ? names[function->address] : function->name;
}

static void see_span(void *context __attribute__((unused)), const struct timeline_span *span)
{
    SEE(" %s%c%" PRIu64 ",%" PRIu64 "%c=%" PRIu64,
        span->region == NO_INDEX ? name_of(span->path) : test.profile->regions[span->region].name,
        span->flags & SPAN_START_OBSERVED ? '[' : '(', span->start, span->end,
        span->flags & SPAN_END_OBSERVED ? ']' : ')', span->costs[EVENT_WALL]);
    if (span->costs[2])
        SEE("/%" PRIu64 "/%" PRIu64, span->costs[EVENT_CPU], span->costs[2]);
    SEE("%s", span->flags & SPAN_EXACT ? "!" : "");
}

static void see_wait(void *context __attribute__((unused)), const struct timeline_wait *wait)
{
    SEE(" wait:%s,%" PRIu64 ",%" PRIu64, name_of(wait->path), wait->start, wait->end);
}

static void see_marker(void *context __attribute__((unused)), const struct timeline_marker *marker)
{
    SEE(" '%s':%s,%" PRIu64 ",%" PRIu64, marker->text, name_of(marker->path), marker->time, marker->latest);
}

static void see_gap(void *context __attribute__((unused)), const struct timeline_gap *gap)
{
    SEE(" %s:%" PRIu64 ",%" PRIu64, gap->kind == GAP_OFF ? "off" : "lost", gap->start, gap->end);
}

static void expect(uint32_t every, const char *expected)
{
    struct profile *profile = load(every);
    test.profile = profile;
    struct timeline_visitor visitor = {
        .call_end = see_span, .region_end = see_span, .wait = see_wait, .marker = see_marker, .gap = see_gap};
    assert_true(timeline_walk(profile, &visitor));
    profile_free(profile);
    assert_string_equal(test.seen + 1, expected);
}

#define TEST(name) static void name(void **state __attribute__((unused)))

TEST(calls_include_their_callees_but_not_the_shim)
{
    ENTER(MAIN, 10), ENTER(WORK, 20), ENTER(LEAF, 30);
    DETAIL(DETAIL_COSTS, 5, 20, 3);
    EXIT_TO(WORK, 80), EXIT_TO(MAIN, 90), EXIT_TO(ROOT, 100);
    expect(1, "leaf[30,80]=45/25/3! work[20,90]=61/41/3! main[10,100]=77/57/3!");
}

TEST(recursive_calls_nest_and_open_ones_last_to_the_end)
{
    ENTER(MAIN, 10), ENTER(WORK, 20), ENTER(WORK, 30), EXIT_TO(WORK, 40), EXIT_TO(MAIN, 50);
    expect(1, "work[30,40]=8! work[20,50]=24! main[10,1000)=982");
}

TEST(unwound_frames_come_and_go_with_their_call)
{
    ENTER(MAIN, 10), ENTER(READ, 20), EXIT_TO(MAIN, 30), EXIT_TO(ROOT, 40);
    expect(1, "read[20,30]=8! frame(20,30)=8 main[10,40]=24!");
}

TEST(unobserved_edges_are_placed_where_the_call_was_seen)
{
    ENTER(MAIN, 10), ENTER(WORK, 20), MOVE(LEAF, 100), EXIT_TO(WORK, 110), MOVE(MAIN, 200),
        EXIT_TO(ROOT, 210);
    expect(64, "leaf(100,110]=8 work[20,110)=77 main[10,210]=172");
}

TEST(an_exact_function_is_whole_across_unobserved_callees)
{
    ENTER(HOT, 100), MOVE(HELPER, 150), MOVE(HOT, 190), EXIT_TO(MAIN, 200);
    expect(64, "helper(150,150)=0 hot[100,200]=76! main(100,200)=76");
}

TEST(two_sightings_of_a_leaf_are_two_calls)
{
    ENTER(LEAF, 10);
    DETAIL(DETAIL_WAIT, LEAF, WAIT_BLOCKED, 2 * 30, 50);
    MOVE(LEAF, 35);
    DETAIL(DETAIL_COSTS, 0, 50);
    EXIT_TO(WORK, 95);
    expect(64, "wait:leaf,40,90 leaf[10,10)=0 leaf(35,95]=60 work(10,95)=74 main(10,95)=74");
}

TEST(a_jump_ends_every_call_that_it_leaves)
{
    ENTER(MAIN, 10), ENTER(WORK, 20), ENTER(LEAF, 30), EXIT_TO(ROOT, 40);
    expect(1, "leaf[30,40]=8! work[20,40]=16! main[10,40]=24!");
}

TEST(a_marker_is_joined_from_its_parts_and_bounded_by_the_next_reading)
{
    ENTER(READ, 50);
    DETAIL(DETAIL_TEXT, 'a', 'b');
    DETAIL(DETAIL_MARKER, MARKER_WRITTEN, 'c');
    EXIT_TO(MAIN, 70);
    expect(64, "'abc':read,50,70 read[50,70]=18! frame(50,70)=18 main(50,70)=18");
}

TEST(regions_may_overlap_and_leave_out_the_time_that_was_off)
{
    MOVE(ROOT, 10);
    DETAIL(DETAIL_REGION_BEGIN, PHASE);
    MOVE(ROOT, 50);
    DETAIL(DETAIL_REGION_BEGIN, OTHER_PHASE);
    DETAIL(DETAIL_OFF, 0);
    MOVE(ROOT, 500);
    DETAIL(DETAIL_REGION_END, PHASE);
    MOVE(ROOT, 520);
    DETAIL(DETAIL_REGION_END, OTHER_PHASE);
    DETAIL(DETAIL_REGION_END, OTHER_PHASE);
    expect(64, "off:50,500 phase[10,500]=29! other[50,520]=9!");
}

TEST(a_repeated_packet_counts_once_and_a_lost_one_breaks_the_calls)
{
    ENTER(MAIN, 10), ENTER(WORK, 20);
    store_packet();
    EXIT_TO(MAIN, 30), ENTER(WORK, 40);
    store_packet();
    start_packet();
    EXIT_TO(MAIN, 50), ENTER(WORK, 60);
    start_packet();
    EXIT_TO(MAIN, 70), EXIT_TO(ROOT, 80);
    expect(1, "work[20,30]=8! work[40,40)=0 main[10,40)=24 lost:40,60 work(60,70]=8 main(60,80]=16");
}

TEST(nodes_that_the_thread_does_not_have_are_nowhere)
{
    ENTER(MAIN, 10), MOVE(NODES + 5, 50), ENTER(PHASE, 60), EXIT_TO(NODES, 70);
    expect(64, "main[10,10)=0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(calls_include_their_callees_but_not_the_shim, start),
        cmocka_unit_test_setup(recursive_calls_nest_and_open_ones_last_to_the_end, start),
        cmocka_unit_test_setup(unwound_frames_come_and_go_with_their_call, start),
        cmocka_unit_test_setup(unobserved_edges_are_placed_where_the_call_was_seen, start),
        cmocka_unit_test_setup(an_exact_function_is_whole_across_unobserved_callees, start),
        cmocka_unit_test_setup(two_sightings_of_a_leaf_are_two_calls, start),
        cmocka_unit_test_setup(a_jump_ends_every_call_that_it_leaves, start),
        cmocka_unit_test_setup(a_marker_is_joined_from_its_parts_and_bounded_by_the_next_reading, start),
        cmocka_unit_test_setup(regions_may_overlap_and_leave_out_the_time_that_was_off, start),
        cmocka_unit_test_setup(a_repeated_packet_counts_once_and_a_lost_one_breaks_the_calls, start),
        cmocka_unit_test_setup(nodes_that_the_thread_does_not_have_are_nowhere, start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
