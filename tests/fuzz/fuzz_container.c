/* File headers, chunk headers, zstd frames, the search after damage, and circular files. */
#include "base/memory.h"
#include "common/chunk.h"
#include "format/reader.h"
#include "scratch_file.h"
#include <assert.h>
#include <string.h>

/* Without this, nearly every mutation would stop at a checksum. */
static void mend_checksums(uint8_t *bytes, size_t size)
{
    struct chunk_header header;
    for (size_t offset = 0; offset + sizeof header <= size; offset++) {
        memcpy(&header, bytes + offset, sizeof header);
        if (header.magic == CHUNK_MAGIC && header.stored_size <= size - offset - sizeof header) {
            chunk_header_seal(&header, bytes + offset + sizeof header);
            memcpy(bytes + offset, &header, sizeof header);
        }
    }
    struct file_header start;
    if (size >= sizeof start) {
        memcpy(&start, bytes, sizeof start);
        start.checksum = crc32c(&start, offsetof(struct file_header, checksum));
        memcpy(bytes, &start, sizeof start);
    }
}

static void read_as(const char *path, enum file_kind kind)
{
    failures_hold();
    struct chunk_reader *reader = chunk_reader_open(path, kind);
    const char *cause = failures_release();
    assert(reader || strstr(cause, path));
    if (!reader)
        return;
    chunk_reader_check_all(reader);
    for (struct chunk chunk, again; chunk_reader_next(reader, ~CHUNKS_OF(CHUNK_SYMBOLS), &chunk);) {
        uint32_t checksum = crc32c(chunk.bytes, chunk.size);
        assert(chunk.size <= MAX_CHUNK_BYTES);
        assert(chunk_reader_at(reader, chunk.offset, &again) && crc32c(again.bytes, again.size) == checksum);
    }
    chunk_reader_close(reader);
}

static void read_every_way(const uint8_t *bytes, size_t size)
{
    const char *path = scratch_file(bytes, size);
    read_as(path, FILE_RECORDING);
    read_as(path, FILE_TIMELINE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_every_way(data, size);
    uint8_t *mended = memcpy(xmalloc(size), data, size);
    mend_checksums(mended, size);
    read_every_way(mended, size);
    free(mended);
    return 0;
}
