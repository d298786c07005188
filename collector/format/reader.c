/*
 * Files are read with pread() rather than mapped: another process may cut one short while we read,
 * and a mapping would count as our memory.
 *
 * In a circular file, `position - offset` is the same for all chunks of one lap and grows with each
 * lap. The newest lap runs from the start of the file, and what is left of the one before follows it.
 */
#include "format/reader.h"
#include "base/memory.h"
#include "common/chunk.h"
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

enum { WINDOW_BYTES = 64 << 10, MAX_FILE_HEADER_BYTES = 4096 };

struct lap {
    uint64_t base; /* position - offset */
    uint64_t start, end;
};

struct chunk_reader {
    int fd;
    uint64_t first_offset;
    bool circular, check_all;
    struct read_status status;

    struct lap laps[2]; /* in the order of reading; a plain file has one */
    unsigned lap, lap_count;
    uint64_t next;
    uint64_t checked_in_vain; /* payload bytes that failed their checksum */

    uint8_t *window;
    uint64_t window_offset;
    size_t window_size, window_capacity;

    ZSTD_DCtx *zstd;
    uint8_t *plain;
    size_t plain_capacity;
};

/* Returns NULL if the file does not hold that much. */
static const uint8_t *view(struct chunk_reader *reader, uint64_t offset, size_t size)
{
    if (offset > reader->status.size || size > reader->status.size - offset)
        return NULL;
    if (reader->window && offset >= reader->window_offset &&
        offset + size <= reader->window_offset + reader->window_size)
        return reader->window + (offset - reader->window_offset);

    /* Read ahead only when reading on, not when jumping about. */
    bool reads_on = offset - reader->window_offset <= reader->window_size;
    size_t wanted = size + (reads_on ? WINDOW_BYTES : WINDOW_BYTES / 32), got = 0;
    if (wanted > reader->window_capacity) {
        free(reader->window);
        reader->window = xmalloc(reader->window_capacity = wanted);
    }
    for (ssize_t step; got<size; got += step> 0 ? step : 0) {
        step = pread(reader->fd, reader->window + got, wanted - got, (off_t)(offset + got));
        if (step == 0 || (step < 0 && errno != EINTR))
            break;
    }
    reader->window_offset = offset;
    reader->window_size = got;
    return got >= size ? reader->window : NULL;
}

static bool header_at(struct chunk_reader *reader, uint64_t offset, struct chunk_header *header)
{
    const uint8_t *bytes = view(reader, offset, sizeof *header);
    if (!bytes)
        return false;
    memcpy(header, bytes, sizeof *header);
    return chunk_header_is_valid(header);
}

/* Returns the offset of the first valid header from `offset` on, or `end`. Counts bytes that are not 0. */
static uint64_t find_header(struct chunk_reader *reader, uint64_t offset, uint64_t end,
                            struct chunk_header *header, uint64_t *written)
{
    while (offset < end) {
        const uint8_t *byte = view(reader, offset, 1);
        if (!byte)
            break;
        const uint8_t *limit = reader->window + reader->window_size;
        for (; byte < limit && offset < end && *byte != (uint8_t)CHUNK_MAGIC; byte++, offset++)
            *written += *byte != 0;
        if (byte == limit || offset == end)
            continue;
        if (header_at(reader, offset, header))
            return offset;
        ++*written;
        offset++;
    }
    return end;
}

static uint64_t lap_base(const struct chunk_reader *reader, const struct chunk_header *header,
                         uint64_t offset)
{
    uint64_t within = offset - reader->first_offset;
    return reader->circular && header->position > within ? header->position - within : 0;
}

static void find_laps(struct chunk_reader *reader)
{
    struct lap newest = {0}, older = {0};
    struct chunk_header header;
    uint64_t offset = reader->first_offset, end = reader->status.size, written = 0;
    while ((offset = find_header(reader, offset, end, &header, &written)) < end) {
        uint64_t base = lap_base(reader, &header, offset);
        struct lap here = {base, offset, offset + sizeof header + header.stored_size};
        if (base > newest.base)
            newest = here;
        if (base == newest.base) {
            newest.end = here.end;
            older = (struct lap){0};
        } else if (!older.end || base > older.base) {
            older = here;
        } else if (base == older.base) {
            older.end = here.end;
        }
        offset = here.end;
    }
    /* The last bytes of the file may have outlived several laps, and lead up to nothing. */
    if (newest.base - older.base >= 2 * (end - reader->first_offset))
        older = (struct lap){0};
    if (newest.base) {
        reader->status.wrapped = true;
        reader->laps[0] = older;
        reader->laps[1] = newest;
        reader->lap_count = 2;
        reader->next = older.start;
    }
}

static const uint8_t *checked_payload(struct chunk_reader *reader, uint64_t offset,
                                      const struct chunk_header *header)
{
    const uint8_t *stored = view(reader, offset + sizeof *header, header->stored_size);
    if (stored && crc32c(stored, header->stored_size) != header->payload_checksum) {
        reader->checked_in_vain += header->stored_size;
        return NULL;
    }
    return stored;
}

static bool unpack(struct chunk_reader *reader, uint64_t offset, const struct chunk_header *header,
                   struct chunk *chunk)
{
    const uint8_t *stored = checked_payload(reader, offset, header);
    *chunk = (struct chunk){header->type, stored, header->size, offset};
    if (!stored || header->flags != CHUNK_ZSTD)
        return stored && !header->flags && header->size == header->stored_size;

    if (header->size > (uint64_t)header->stored_size * MAX_COMPRESSION)
        return false;
    if (!reader->zstd && !(reader->zstd = ZSTD_createDCtx()))
        out_of_memory();
    if (header->size >= reader->plain_capacity) {
        free(reader->plain);
        reader->plain = xmalloc(reader->plain_capacity = header->size + 1);
    }
    chunk->bytes = reader->plain;
    return ZSTD_decompressDCtx(reader->zstd, reader->plain, header->size, stored, header->stored_size) ==
           header->size;
}

/* Moves to the next valid header of this lap, and counts what lay before it as damage. */
static bool skip_to_header(struct chunk_reader *reader, struct chunk_header *header)
{
    uint64_t from = reader->next, end = reader->laps[reader->lap].end, written = 0;
    if (from >= end)
        return false;
    reader->next = find_header(reader, from, end, header, &written);
    if (reader->next == reader->status.size && reader->next - from < sizeof *header)
        reader->status.cut = true;
    else if (!reader->status.cut || reader->next < end)
        /* Zeros in a circle are room that a writer took and never filled. */
        reader->status.damaged_bytes += reader->circular ? written : reader->next - from;
    return reader->next < end;
}

/* A short write is followed by the next chunk, not by its own rest, so search inside what it claims. */
static void skip_bad_chunk(struct chunk_reader *reader, const struct chunk_header *header)
{
    /* Headers packed into each other's payloads would make that search quadratic. */
    bool search = reader->checked_in_vain <= 2 * (reader->status.size + MAX_CHUNK_BYTES);
    uint64_t skipped = sizeof *header + (search ? 0 : header->stored_size);
    if (reader->next + sizeof *header + header->stored_size > reader->status.size)
        reader->status.cut = true;
    else
        reader->status.damaged_bytes += skipped;
    reader->next += skipped;
}

static bool next_in_lap(struct chunk_reader *reader, unsigned types, struct chunk *chunk)
{
    struct chunk_header header;
    while (skip_to_header(reader, &header)) {
        bool wanted = header.type < 32 && types & CHUNKS_OF(header.type) &&
                      lap_base(reader, &header, reader->next) == reader->laps[reader->lap].base;
        if (wanted ? !unpack(reader, reader->next, &header, chunk)
                   : reader->check_all && !checked_payload(reader, reader->next, &header)) {
            skip_bad_chunk(reader, &header);
            continue;
        }
        reader->next += sizeof header + header.stored_size;
        reader->status.offset += sizeof header + header.stored_size;
        if (wanted)
            return true;
    }
    return false;
}

bool chunk_reader_next(struct chunk_reader *reader, unsigned types, struct chunk *chunk)
{
    while (!next_in_lap(reader, types, chunk)) {
        if (reader->lap + 1 == reader->lap_count)
            return false;
        reader->next = reader->laps[++reader->lap].start;
    }
    return true;
}

bool chunk_reader_at(struct chunk_reader *reader, uint64_t offset, struct chunk *chunk)
{
    struct chunk_header header;
    return header_at(reader, offset, &header) && unpack(reader, offset, &header, chunk);
}

void chunk_reader_check_all(struct chunk_reader *reader)
{
    reader->check_all = true;
}

const struct read_status *chunk_reader_status(const struct chunk_reader *reader)
{
    return &reader->status;
}

static struct chunk_reader *reader_new(int fd, uint64_t size)
{
    struct chunk_reader *reader = xcalloc(1, sizeof *reader);
    reader->fd = fd;
    reader->status.size = size;
    return reader;
}

static void start_reading(struct chunk_reader *reader, uint64_t first_offset, bool circular)
{
    reader->first_offset = reader->next = reader->status.offset = first_offset;
    reader->circular = circular;
    reader->laps[0] = (struct lap){0, first_offset, reader->status.size};
    reader->lap_count = 1;
    if (circular)
        find_laps(reader);
}

static const char *kind_name(uint32_t kind)
{
    static const char *const names[] = {
        [FILE_RECORDING] = "a merged recording",
        [FILE_RUN] = "a run that is not collected yet",
        [FILE_TIMELINE] = "the timeline of a run",
        [FILE_KERNEL] = "the kernel events of a run",
    };
    return kind < COUNT_OF(names) && names[kind] ? names[kind] : "a pmcb file of an unknown kind";
}

/* Says what a file that is not ours looks like. */
static const char *foreign_kind(const uint8_t *start, size_t size)
{
    static const char *const kinds[][2] = {
        {"\177ELF", "a program, not a recording; record it with: pmcb-collect -- PROGRAM"},
        {"PERFILE", "perf's data, not a pmcb recording; read it with perf report"},
        {"Ftrace!", "uftrace's data, not a pmcb recording; read it with uftrace report"},
        {"# tracer:", "ftrace text, not a recording; merge it with: pmcb-collect --ftrace FILE"},
        {"\027\010Dtracing",
         "trace-cmd's data; give the output of trace-cmd report to pmcb-collect --ftrace"},
        {"\037\213", "compressed with gzip; if it holds a recording, unpack it first"},
        {"\050\265\057\375", "compressed with zstd; if it holds a recording, unpack it first"},
        {"{", "JSON, not a recording; name the .pmcb file that it came from"},
        {"PMCB\n", "a recording whose line endings were converted; copy it again in binary mode"},
        {"PMCB\r\r", "a recording whose line endings were converted; copy it again in binary mode"},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (size >= strlen(kinds[i][0]) && memcmp(start, kinds[i][0], strlen(kinds[i][0])) == 0)
            return kinds[i][1];
    return "not a pmcb recording; name a file that pmcb-collect wrote";
}

static bool read_file_header(struct chunk_reader *reader, const char *path, enum file_kind kind)
{
    struct file_header header = {0};
    size_t size = reader->status.size < sizeof header ? reader->status.size : sizeof header;
    const uint8_t *bytes = view(reader, 0, size);
    if (!bytes)
        return fail("cannot read %s: %m", path);
    memcpy(&header, bytes, size);

    if (size == 0)
        return fail("%s is empty; record or copy it again", path);
    if (memcmp(header.magic, FORMAT_MAGIC, size < sizeof header.magic ? size : sizeof header.magic) != 0)
        return fail("%s is %s", path, foreign_kind(bytes, size));
    if (size < sizeof header)
        return fail("%s is cut short within its header; record or copy it again", path);
    if (header.checksum != crc32c(&header, offsetof(struct file_header, checksum)))
        return fail("%s has a damaged header; record or copy it again", path);
    if (header.version > FORMAT_VERSION)
        return fail("%s has format %u, but this pmcb reads up to %u; upgrade pmcb", path, header.version,
                    FORMAT_VERSION);
    if (header.size < sizeof header || header.size > MAX_FILE_HEADER_BYTES)
        return fail("%s has a damaged header; record or copy it again", path);
    if (header.kind != kind)
        return fail("%s is %s, not %s; %s", path, kind_name(header.kind), kind_name(kind),
                    header.kind == FILE_RECORDING ? "give it a name that ends in .pmcb"
                                                  : "give its directory to pmcb-collect");
    start_reading(reader, header.size, kind == FILE_TIMELINE || kind == FILE_KERNEL);
    return true;
}

static bool is_plain_file(const struct stat *status, const char *path)
{
    if (S_ISDIR(status->st_mode))
        return fail("%s is a directory; merge it into a file with: pmcb-collect %s", path, path);
    if (S_ISLNK(status->st_mode))
        return fail("%s is a symbolic link, which is not followed; copy the file there", path);
    return S_ISREG(status->st_mode) ||
           fail("%s is a pipe, socket or device; save the recording to a file first", path);
}

static struct chunk_reader *open_checked(const char *path, int flags, enum file_kind kind)
{
    /* Look first, because opening a device can act on it, and again in case it was swapped. */
    struct stat status;
    if (fstatat(AT_FDCWD, path, &status, flags & O_NOFOLLOW ? AT_SYMLINK_NOFOLLOW : 0) == 0 &&
        !is_plain_file(&status, path))
        return NULL;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | flags);
    if (fd < 0) {
        fail("cannot open %s: %m%s", path,
             errno == ENOENT   ? "; record one with: pmcb-collect -- PROGRAM"
             : errno == EACCES ? "; only its owner can read a recording, until it is shared with chmod"
                               : "");
        return NULL;
    }
    bool is_file = fstat(fd, &status) == 0 ? is_plain_file(&status, path) : fail("cannot read %s: %m", path);
    struct chunk_reader *reader = reader_new(fd, is_file ? (uint64_t)status.st_size : 0);
    if (is_file && read_file_header(reader, path, kind))
        return reader;
    chunk_reader_close(reader);
    return NULL;
}

struct chunk_reader *chunk_reader_open(const char *path, enum file_kind kind)
{
    return open_checked(path, 0, kind);
}

struct chunk_reader *chunk_reader_open_in(const char *directory, const char *name, enum file_kind kind)
{
    char *path = xasprintf("%s/%s", directory, name);
    struct chunk_reader *reader = open_checked(path, O_NOFOLLOW, kind);
    free(path);
    return reader;
}

struct chunk_reader *chunk_reader_clone(const struct chunk_reader *reader)
{
    int fd = fcntl(reader->fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        die("cannot read the recording again: %s; raise ulimit -n", strerror(errno));
    struct chunk_reader *clone = reader_new(fd, reader->status.size);
    start_reading(clone, reader->first_offset, reader->circular);
    return clone;
}

void chunk_reader_close(struct chunk_reader *reader)
{
    if (!reader)
        return;
    close(reader->fd);
    ZSTD_freeDCtx(reader->zstd);
    free(reader->window);
    free(reader->plain);
    free(reader);
}
