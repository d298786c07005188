/* Properties of varints, fields and timeline records, over seeded random values. */
#include "record.h"
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { TRIALS = 2000, RECORDS = 40, MAX_CONTENTS = 300 };

static unsigned short seed[3] = {1, 2, 3};

/* Every bit length is equally likely, and so are the edges of each. */
static uint64_t any_number(void)
{
    uint64_t bits = (uint64_t)jrand48(seed) << 32 ^ (uint32_t)jrand48(seed);
    unsigned shift = nrand48(seed) % 64;
    uint64_t choices[] = {bits >> shift, UINT64_MAX >> shift, UINT64_C(1) << shift, 0};
    return choices[nrand48(seed) % 4];
}

static void varints_come_back_from_the_fewest_bytes(void **state __attribute__((unused)))
{
    for (int trial = 0; trial < 50 * TRIALS; trial++) {
        uint8_t bytes[VARINT_MAX_BYTES];
        uint64_t value = any_number();
        size_t size = put_varint(bytes, value) - bytes;
        assert_int_equal(size, (64 - __builtin_clzll(value | 1) + 6) / 7);
        struct wire_reader in = wire_reader(bytes, size);
        assert_int_equal(get_varint(&in), value);
        assert_true(in.next == in.end && !in.failed);
        assert_int_equal(unzigzag(zigzag((int64_t)value)), value);

        in = wire_reader(bytes, size - 1);
        assert_int_equal(get_varint(&in), 0);
        assert_true(in.failed);
    }
}

static void a_varint_without_end_is_refused(void **state __attribute__((unused)))
{
    uint8_t bytes[3 * VARINT_MAX_BYTES];
    memset(bytes, 0xff, sizeof bytes);
    struct wire_reader in = wire_reader(bytes, sizeof bytes);
    get_varint(&in);
    assert_true(in.failed);
    assert_int_equal(in.next - bytes, VARINT_MAX_BYTES);
}

struct series {
    uint8_t bytes[RECORDS * (MAX_CONTENTS + BOUNDARY_MAX_BYTES)];
    struct record first, expected[RECORDS];
    size_t ends[RECORDS];
};

static uint8_t *put_any_record(uint8_t *out, struct record *record)
{
    record->shape = nrand48(seed) % 4;
    if (record->shape == RECORD_DETAIL) {
        uint8_t contents[MAX_CONTENTS];
        size_t size = nrand48(seed) % MAX_CONTENTS;
        for (size_t i = 0; i < size; i++)
            contents[i] = nrand48(seed);
        record->detail_type = nrand48(seed) % 200;
        out = put_detail(out, record->detail_type, contents, size);
        assert_memory_equal(out - size, contents, size);
        record->detail = wire_reader(out - size, size);
        return out;
    }
    uint32_t before = record->node;
    record->node = any_number();
    record->time += record->elapsed = any_number();
    record->unobserved = record->shape == RECORD_MOVE ? any_number() : 0;
    uint8_t *end =
        put_boundary(out, record->shape, (int64_t)record->node - before, record->elapsed, record->unobserved);
    assert_in_range(end - out, 2, BOUNDARY_MAX_BYTES);
    return end;
}

static void make_series(struct series *series)
{
    struct record record = series->first = (struct record){.node = any_number(), .time = any_number()};
    uint8_t *end = series->bytes;
    for (int i = 0; i < RECORDS; i++) {
        end = put_any_record(end, &record);
        series->expected[i] = record;
        series->ends[i] = end - series->bytes;
    }
}

static void assert_same_record(const struct record *got, const struct record *expected)
{
    assert_int_equal(got->shape, expected->shape);
    assert_int_equal(got->node, expected->node);
    assert_int_equal(got->time, expected->time);
    if (got->shape == RECORD_DETAIL) {
        assert_int_equal(got->detail_type, expected->detail_type);
        assert_ptr_equal(got->detail.next, expected->detail.next);
        assert_ptr_equal(got->detail.end, expected->detail.end);
    } else {
        assert_int_equal(got->elapsed, expected->elapsed);
        assert_int_equal(got->unobserved, expected->unobserved);
    }
}

static void any_prefix_gives_exactly_its_whole_records(void **state __attribute__((unused)))
{
    static struct series series;
    for (int trial = 0; trial < TRIALS; trial++) {
        make_series(&series);
        size_t whole = series.ends[RECORDS - 1], size = trial % 2 ? whole : nrand48(seed) % whole;
        struct wire_reader in = wire_reader(series.bytes, size);
        struct record record = series.first;
        int count = 0;
        for (; count < RECORDS && series.ends[count] <= size; count++) {
            assert_true(get_record(&in, &record));
            assert_same_record(&record, &series.expected[count]);
        }
        assert_false(get_record(&in, &record));
        assert_int_equal(in.failed, size != (count ? series.ends[count - 1] : 0));
    }
}

static void noise_is_read_within_its_bounds(void **state __attribute__((unused)))
{
    for (int trial = 0; trial < TRIALS; trial++) {
        uint8_t bytes[64];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = any_number();
        struct wire_reader in = wire_reader(bytes, sizeof bytes);
        for (struct record record = {0}; get_record(&in, &record);)
            assert_true(in.next <= in.end && (record.shape != RECORD_DETAIL || record.detail.end == in.next));
        in = wire_reader(bytes, sizeof bytes);
        for (struct field field; get_field(&in, &field);)
            assert_true(in.next <= in.end && field.bytes + field.size == in.next);
    }
}

static void a_short_call_takes_two_bytes_a_boundary(void **state __attribute__((unused)))
{
    uint8_t bytes[BOUNDARY_MAX_BYTES];
    assert_int_equal(put_boundary(bytes, RECORD_ENTER, 15, 127, 0) - bytes, 2);
    assert_int_equal(put_boundary(bytes, RECORD_EXIT, -16, 127, 0) - bytes, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(varints_come_back_from_the_fewest_bytes),
        cmocka_unit_test(a_varint_without_end_is_refused),
        cmocka_unit_test(any_prefix_gives_exactly_its_whole_records),
        cmocka_unit_test(noise_is_read_within_its_bounds),
        cmocka_unit_test(a_short_call_takes_two_bytes_a_boundary),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
