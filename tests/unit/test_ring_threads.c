/* The timeline ring: whatever the order of writing, reading and dropping, packets arrive whole and in order.
 */
#include "common/ring.h"
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

enum { ARENA_PAGES = 1024, THREADED_PACKETS = 4000, RECORD_BYTES = 61 };

struct fixture {
    struct arena arena;
    struct ring ring;
    struct packet_page *open;
    uint64_t written, expected; /* numbers of the next packets */
    uint8_t buffer[8 * PAGE_BYTES];
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = calloc(1, sizeof *fixture);
    int fd = memfd_create("arena", 0);
    if (ftruncate(fd, ARENA_PAGES * PAGE_BYTES) || arena_map(&fixture->arena, fd, ARENA_PAGES * PAGE_BYTES))
        return -1;
    close(fd);
    fixture->arena.header->pages = 1;
    fixture->arena.header->ring_budget = ARENA_PAGES;
    fixture->open = ring_start(&fixture->arena, &fixture->ring);
    return fixture->open ? 0 : -1;
}

static int tear_down(void **state)
{
    arena_unmap(&((struct fixture *)*state)->arena);
    free(*state);
    return 0;
}

static size_t size_of_packet(uint64_t number)
{
    return 1 + number * 2654435761U % sizeof((struct packet_page *)NULL)->records;
}

/* A record at a time, as the shim does. */
static void fill_open_packet(struct fixture *fixture)
{
    struct packet_page *open = fixture->open;
    size_t size = size_of_packet(fixture->written);
    if (open->header.size)
        return; /* it is waiting for room in the ring */
    open->header.first_record = fixture->written;
    for (size_t at = 0; at < size; at += RECORD_BYTES) {
        uint32_t length = size - at < RECORD_BYTES ? (uint32_t)(size - at) : RECORD_BYTES;
        memset(open->records + at, (uint8_t)fixture->written, length);
        packet_add_record(open, length);
    }
}

static bool write_packet(struct fixture *fixture, uint32_t max_size)
{
    fill_open_packet(fixture);
    struct packet_page *next = ring_advance(&fixture->arena, &fixture->ring, max_size);
    if (next) {
        fixture->open = next;
        fixture->written++;
    }
    return next;
}

static struct ring_batch copy_batch(struct fixture *fixture, size_t capacity, bool with_open)
{
    struct ring_batch batch = {.bytes = fixture->buffer, .capacity = capacity, .from = fixture->ring.tail};
    assert_true(ring_copy(&fixture->arena, &fixture->ring, &batch, with_open));
    return batch;
}

/* Returns the number after its last packet's. */
static uint64_t check_batch(const struct ring_batch *batch, uint64_t number)
{
    uint64_t open_number = number + (batch->to >> 32) - (batch->from >> 32);
    for (size_t at = 0; at < batch->size; number++) {
        struct packet_header header;
        memcpy(&header, batch->bytes + at, sizeof header);
        at += sizeof header;
        assert_int_equal(header.first_record, number);
        assert_int_equal(header.records, (header.size + RECORD_BYTES - 1) / RECORD_BYTES);
        if (number == open_number && header.size < size_of_packet(number))
            assert_int_equal(header.size % RECORD_BYTES, 0);
        else
            assert_int_equal(header.size, size_of_packet(number));
        assert_int_equal(batch->bytes[at], (uint8_t)number);
        assert_memory_equal(batch->bytes + at, batch->bytes + at + 1, header.size - 1U);
        at += header.size;
    }
    return number;
}

static void read_packets(struct fixture *fixture, size_t capacity)
{
    struct ring_batch batch = copy_batch(fixture, capacity, false);
    fixture->expected = check_batch(&batch, fixture->expected);
    ring_release(&fixture->ring, &batch);
}

static void any_sequence_of_operations_keeps_order(void **state)
{
    struct fixture *fixture = *state;
    unsigned seed = 1;
    for (int step = 0; step < 20000; step++) {
        uint32_t max_size = 2 + (uint32_t)step / 60,
                 waiting = (uint32_t)(fixture->written - fixture->expected);
        int choice = rand_r(&seed) % (step / 1000 % 2 ? 8 : 40);
        assert_int_equal(ring_sealed_packets(&fixture->ring), waiting);
        if (choice == 0) {
            ring_drop_oldest(&fixture->arena, &fixture->ring);
            fixture->expected += waiting > 0;
        } else if (choice <= 2) {
            read_packets(fixture, PAGE_BYTES * (1 + (size_t)rand_r(&seed) % 8));
        } else {
            assert_int_equal(write_packet(fixture, max_size), waiting + 1 < max_size);
        }
        assert_in_range(fixture->ring.size, 1, max_size);
    }
    assert_true(fixture->ring.size > WINDOW_PAGES); /* it grew into a second mapping */
}

static void the_open_packet_is_copied_but_stays(void **state)
{
    struct fixture *fixture = *state;
    assert_true(write_packet(fixture, 4));
    fill_open_packet(fixture);
    struct ring_batch batch = copy_batch(fixture, sizeof fixture->buffer, true);
    assert_int_equal(check_batch(&batch, 0), 2);
    ring_release(&fixture->ring, &batch);
    batch = copy_batch(fixture, sizeof fixture->buffer, true);
    assert_int_equal(check_batch(&batch, 1), 2);
}

static void a_reader_that_was_overtaken_is_told_and_releases_nothing(void **state)
{
    struct fixture *fixture = *state;
    for (int i = 0; i < 3; i++)
        assert_true(write_packet(fixture, 4));
    struct ring_batch late = copy_batch(fixture, PAGE_BYTES, false);
    read_packets(fixture, sizeof fixture->buffer);
    assert_true(write_packet(fixture, 4));
    ring_release(&fixture->ring, &late);
    assert_int_equal(ring_sealed_packets(&fixture->ring), 1);
    assert_false(ring_copy(&fixture->arena, &fixture->ring, &late, false));
}

static void a_scribbled_ring_is_read_within_bounds(void **state)
{
    struct fixture *fixture = *state;
    unsigned seed = 2;
    for (int i = 0; i < 20; i++)
        write_packet(fixture, 32);
    for (int round = 0; round < 20000; round++) {
        struct packet_page *page = arena_page(&fixture->arena, 1 + (page_t)rand_r(&seed) % 20);
        page->next = (page_t)rand_r(&seed) % 24 | (round % 50 ? 0 : PAGE_PRIVATE);
        page->header.size = (uint16_t)rand_r(&seed);
        fixture->ring.head = (uint64_t)rand_r(&seed) % 64 << (round % 100 ? 32 : 58);
        struct ring_batch batch = {fixture->buffer, sizeof fixture->buffer,
                                   .from = (uint64_t)rand_r(&seed) % 24};
        ring_copy(&fixture->arena, &fixture->ring, &batch, true);
        assert_in_range(batch.size, 0, sizeof fixture->buffer);
    }
}

static void *write_all(void *argument)
{
    struct fixture *fixture = argument;
    while (fixture->written < THREADED_PACKETS)
        if (!write_packet(fixture, 2 + (uint32_t)fixture->written / 100))
            sched_yield();
    return NULL;
}

static void a_writer_and_a_reader_run_at_once(void **state)
{
    struct fixture *fixture = *state;
    pthread_t writer;
    assert_int_equal(pthread_create(&writer, NULL, write_all, fixture), 0);
    while (fixture->expected < THREADED_PACKETS) {
        struct ring_batch snapshot = copy_batch(fixture, sizeof fixture->buffer, true);
        check_batch(&snapshot, fixture->expected);
        read_packets(fixture, sizeof fixture->buffer);
        sched_yield();
    }
    pthread_join(writer, NULL);
    assert_int_equal(fixture->expected, THREADED_PACKETS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(any_sequence_of_operations_keeps_order, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_open_packet_is_copied_but_stays, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_reader_that_was_overtaken_is_told_and_releases_nothing, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_scribbled_ring_is_read_within_bounds, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_writer_and_a_reader_run_at_once, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
