/* Chunks written to a file come back in order, whatever damage or overwriting does to the others. */
#include "common/chunk.h"
#include "format/reader.h"
#include "format/writer.h"
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

enum { CHUNKS = 60, MAX_WORDS = 100 };

static char directory[] = "/tmp/pmcb-chunks-XXXXXX", path[64];

/* Odd chunks are noise, which is stored as it is, and even ones compress. */
static size_t make_payload(uint32_t number, uint32_t words[MAX_WORDS])
{
    unsigned short seed[3] = {number, 7, 7};
    size_t count = 1 + nrand48(seed) % MAX_WORDS;
    for (size_t i = 0; i < count; i++)
        words[i] = i && number % 2 ? (uint32_t)jrand48(seed) : number;
    return count * sizeof *words;
}

static void write_file(enum file_kind kind, uint32_t chunks, uint64_t limit, uint64_t *ends)
{
    unlink(path);
    struct chunk_writer *writer = chunk_writer_create(path, kind);
    assert_non_null(writer);
    chunk_writer_set_limit(writer, limit);
    for (uint32_t i = 0, words[MAX_WORDS]; i < chunks; i++) {
        assert_true(chunk_writer_add(writer, CHUNK_KERNEL, words, make_payload(i, words)));
        if (ends)
            ends[i] = chunk_writer_size(writer);
    }
    assert_true(chunk_writer_finish(writer));
}

struct contents {
    uint32_t count, first, last;
    uint64_t set; /* of the numbers below 64 */
    size_t bytes; /* in the file, at most */
    struct read_status status;
};

static struct contents read_file(enum file_kind kind)
{
    struct contents found = {0};
    struct chunk_reader *reader = chunk_reader_open(path, kind);
    assert_non_null(reader);
    for (struct chunk chunk; chunk_reader_next(reader, CHUNKS_OF(CHUNK_KERNEL), &chunk);) {
        uint32_t number, words[MAX_WORDS];
        memcpy(&number, chunk.bytes, sizeof number);
        assert_int_equal(chunk.size, make_payload(number, words));
        assert_memory_equal(chunk.bytes, words, chunk.size);
        assert_true(!found.count || number > found.last);
        found.first = found.count++ ? found.first : number;
        found.last = number;
        found.set |= number < 64 ? UINT64_C(1) << number : 0;
        found.bytes += sizeof(struct chunk_header) + chunk.size;
    }
    found.status = *chunk_reader_status(reader);
    chunk_reader_close(reader);
    return found;
}

static void flip_bit(uint64_t offset)
{
    uint8_t byte;
    int fd = open(path, O_RDWR);
    assert_int_equal(pread(fd, &byte, 1, offset), 1);
    byte ^= 1 << offset % 8;
    assert_int_equal(pwrite(fd, &byte, 1, offset), 1);
    close(fd);
}

static void a_flipped_bit_costs_its_own_chunk_only(void **state __attribute__((unused)))
{
    uint64_t ends[CHUNKS], all = (UINT64_C(1) << CHUNKS) - 1;
    write_file(FILE_RECORDING, CHUNKS, 0, ends);
    struct contents whole = read_file(FILE_RECORDING);
    assert_int_equal(whole.set, all);
    assert_false(whole.status.damaged_bytes || whole.status.cut || whole.status.wrapped);

    for (uint64_t offset = sizeof(struct file_header), hit = 0; offset < ends[CHUNKS - 1]; offset += 7) {
        hit += offset >= ends[hit];
        flip_bit(offset);
        struct contents found = read_file(FILE_RECORDING);
        assert_int_equal(found.set, all & ~(UINT64_C(1) << hit));
        assert_true(found.status.damaged_bytes > 0);
        flip_bit(offset);
    }
}

static void a_cut_file_gives_the_chunks_before_the_cut(void **state __attribute__((unused)))
{
    uint64_t ends[CHUNKS];
    write_file(FILE_RECORDING, CHUNKS, 0, ends);
    for (uint64_t size = ends[CHUNKS - 1], whole = CHUNKS; size > ends[0] + 11; size -= 11) {
        whole -= ends[whole - 1] > size;
        assert_int_equal(truncate(path, size), 0);
        struct contents found = read_file(FILE_RECORDING);
        assert_int_equal(found.count, whole);
        assert_int_equal(found.status.cut, size != ends[whole - 1]);
        assert_int_equal(found.status.damaged_bytes, 0);
    }
}

static void a_circle_gives_its_newest_chunks_without_damage(void **state __attribute__((unused)))
{
    const size_t largest = sizeof(struct chunk_header) + MAX_WORDS * sizeof(uint32_t);
    for (uint64_t limit = 1500; limit < 9000; limit += 1237) {
        for (uint32_t chunks = 1; chunks < 300; chunks += 3) {
            write_file(FILE_KERNEL, chunks, limit, NULL);
            struct contents found = read_file(FILE_KERNEL);
            assert_int_equal(found.last, chunks - 1);
            assert_int_equal(found.count, found.last - found.first + 1);
            assert_int_equal(found.status.wrapped, found.first > 0);
            assert_true(!found.status.wrapped || found.bytes + 2 * largest >= limit);
            assert_false(found.status.damaged_bytes || found.status.cut);
            assert_true(found.status.size <= sizeof(struct file_header) + limit);
        }
    }
}

static void headers_packed_into_each_other_are_not_searched_for_ever(void **state __attribute__((unused)))
{
    /* Searching inside each of these would check 300 GB. */
    enum { HEADERS = 140000 };
    write_file(FILE_RECORDING, 0, 0, NULL);
    FILE *file = fopen(path, "a");
    for (uint32_t left = HEADERS; left--;) {
        struct chunk_header header = {CHUNK_MAGIC, CHUNK_KERNEL, .stored_size = left * sizeof header,
                                      .payload_checksum = 1};
        header.header_checksum = crc32c(&header, offsetof(struct chunk_header, header_checksum));
        fwrite(&header, sizeof header, 1, file);
    }
    fclose(file);
    struct contents found = read_file(FILE_RECORDING);
    assert_int_equal(found.count, 0);
    assert_int_equal(found.status.damaged_bytes, HEADERS * sizeof(struct chunk_header));
}

static void a_chunk_that_compresses_too_well_is_still_readable(void **state __attribute__((unused)))
{
    static const uint8_t zeros[3000001];
    unlink(path);
    struct chunk_writer *writer = chunk_writer_create(path, FILE_RECORDING);
    assert_true(chunk_writer_add(writer, CHUNK_THREAD, zeros, sizeof zeros));
    assert_in_range(chunk_writer_size(writer), sizeof zeros / MAX_COMPRESSION,
                    2 * sizeof zeros / MAX_COMPRESSION);
    assert_true(chunk_writer_finish(writer));

    struct chunk chunk;
    struct chunk_reader *reader = chunk_reader_open(path, FILE_RECORDING);
    assert_true(chunk_reader_next(reader, CHUNKS_OF(CHUNK_THREAD), &chunk));
    assert_int_equal(chunk.size, sizeof zeros);
    assert_memory_equal(chunk.bytes, zeros, sizeof zeros);
    chunk_reader_close(reader);
}

static void an_abandoned_replacement_leaves_nothing(void **state __attribute__((unused)))
{
    write_file(FILE_RECORDING, 3, 0, NULL);
    struct chunk_writer *writer = chunk_writer_replace(path, FILE_RECORDING);
    assert_true(chunk_writer_add(writer, CHUNK_END, "", 0));
    chunk_writer_abandon(writer);
    assert_int_equal(read_file(FILE_RECORDING).count, 3);
    assert_int_equal(unlink(path), 0);
    assert_int_equal(rmdir(directory), 0);
    assert_int_equal(mkdir(directory, 0700), 0);
}

int main(void)
{
    if (!mkdtemp(directory))
        return 1;
    snprintf(path, sizeof path, "%s/file", directory);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flipped_bit_costs_its_own_chunk_only),
        cmocka_unit_test(a_cut_file_gives_the_chunks_before_the_cut),
        cmocka_unit_test(a_circle_gives_its_newest_chunks_without_damage),
        cmocka_unit_test(headers_packed_into_each_other_are_not_searched_for_ever),
        cmocka_unit_test(a_chunk_that_compresses_too_well_is_still_readable),
        cmocka_unit_test(an_abandoned_replacement_leaves_nothing),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(path);
    rmdir(directory);
    return failures;
}
