#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "views/html/tracks.h"

static void add(struct page_track *track, size_t depth, uint64_t start, uint64_t end, uint32_t path)
{
    const uint64_t cost = 3;
    track_add(track, depth, (struct item){.start = start, .end = end, .path = path}, &cost);
}

static void keeps_every_item_while_there_is_room(void **state)
{
    (void)state;
    struct pool pool = {.limit = 100, .cost_count = 1};
    struct page_track *track = pool_add_track(&pool);
    for (uint32_t i = 0; i < 100; i++)
        add(track, 0, i, i, i);
    assert_int_equal(pool.resolution, 0);
    assert_int_equal(track->lanes[0].count, 100);
    assert_int_equal(track->lanes[0].items[99].path, 99);
    pool_free(&pool);
}

static void merging_keeps_sums_and_long_items(void **state)
{
    (void)state;
    enum { CALLS = 1000000, LONG_PATH = 7, LONG_LENGTH = 5000000 };
    struct pool pool = {.limit = 1000, .cost_count = 1};
    struct page_track *track = pool_add_track(&pool);
    uint64_t time = 0;
    for (uint32_t i = 0; i < CALLS; i++) {
        uint64_t length = i == CALLS / 3 ? LONG_LENGTH : 40;
        add(track, 0, time, time + length, i == CALLS / 3 ? LONG_PATH : 1);
        time += length + 10;
    }

    const struct item_row *lane = &track->lanes[0];
    uint64_t count = 0, busy = 0, cost = 0, long_ones = 0;
    assert_in_range(lane->count, pool.limit / 4, pool.limit);
    for (size_t i = 0; i < lane->count; i++) {
        const struct item *item = &lane->items[i];
        count += item->count;
        busy += item->busy;
        cost += lane->costs[i];
        long_ones += item->path == LONG_PATH && item->count == 1 && item->end - item->start == LONG_LENGTH;
        assert_true(item->count == 1 || item->end - item->start < pool.resolution);
        assert_true(i == 0 || item[-1].end <= item->start);
    }
    assert_int_equal(count, CALLS);
    assert_int_equal(busy, UINT64_C(40) * (CALLS - 1) + LONG_LENGTH);
    assert_int_equal(cost, UINT64_C(3) * CALLS);
    assert_int_equal(long_ones, 1);
    pool_free(&pool);
}

static void overlapping_items_take_the_next_lane(void **state)
{
    (void)state;
    struct pool pool = {.limit = 10, .cost_count = 1};
    struct page_track *track = pool_add_track(&pool);
    for (uint32_t i = 0; i < MAX_LANES + 2; i++)
        add(track, 0, i, 1000, i);
    assert_int_equal(track->lane_count, MAX_LANES);
    assert_int_equal(track->lanes[MAX_LANES - 1].items[0].path, MAX_LANES - 1);
    assert_int_equal(track->too_deep, 2);
    pool_free(&pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keeps_every_item_while_there_is_room),
        cmocka_unit_test(merging_keeps_sums_and_long_items),
        cmocka_unit_test(overlapping_items_take_the_next_lane),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
