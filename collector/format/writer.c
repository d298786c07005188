#include "format/writer.h"
#include "base/memory.h"
#include "common/chunk.h"
#include "format/reader.h"
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

/* Timelines are mostly noise in their low bits, which higher levels spend time on for little gain. */
/* Timelines are large and must not slow the merge. Trees and names repay more effort. */
enum { QUICK_LEVEL = 1, THOROUGH_LEVEL = 6 };

struct chunk_writer {
    int fd;
    char *path, *temporary; /* `temporary` is NULL for a file written in place */
    int failure;            /* errno */
    uint64_t position, limit;
    ZSTD_CCtx *zstd;
    uint8_t *buffer;
    size_t capacity;
};

static bool write_at(struct chunk_writer *writer, const void *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size && !writer->failure;) {
        ssize_t step = pwrite(writer->fd, (const char *)bytes + done, size - done, (off_t)(offset + done));
        if (step > 0)
            done += step;
        else if (step == 0 || errno != EINTR)
            writer->failure = step ? errno : ENOSPC;
    }
    return !writer->failure;
}

static bool explain_failure(const char *path, int failure)
{
    const char *fix = failure == ENOSPC || failure == EDQUOT ? "free some space or write elsewhere"
                      : failure == ENOENT                    ? "create its directory first"
                      : failure == EFBIG                     ? "raise ulimit -f, or lower PMCB_TIMELINE"
                                                             : "choose another place";
    return fail("cannot write %s: %s; %s", path, strerror(failure), fix);
}

/* Takes over `temporary`. `fd` is the result of opening the file. */
static struct chunk_writer *start_file(int fd, const char *path, char *temporary, enum file_kind kind)
{
    if (fd < 0) {
        explain_failure(path, errno);
        free(temporary);
        return NULL;
    }
    struct chunk_writer *writer = xcalloc(1, sizeof *writer);
    *writer = (struct chunk_writer){.fd = fd, .path = xstrdup(path), .temporary = temporary};
    struct file_header header = file_header_for(kind);
    if (write_at(writer, &header, sizeof header, 0))
        return writer;
    explain_failure(path, writer->failure);
    chunk_writer_abandon(writer);
    return NULL;
}

struct chunk_writer *chunk_writer_replace(const char *path, enum file_kind kind)
{
    /* Renaming would replace the thing itself, be it /dev/null or /dev/stdout. */
    struct stat status;
    if (!*path) {
        fail("the name of the output is empty; name a file");
        return NULL;
    }
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        fail("cannot write %s: it is %s; name a file", path,
             S_ISDIR(status.st_mode)   ? "a directory"
             : S_ISLNK(status.st_mode) ? "a symbolic link"
                                       : "a pipe, socket or device");
        return NULL;
    }
    char *temporary = xasprintf("%s.XXXXXX", path);
    return start_file(mkostemp(temporary, O_CLOEXEC), path, temporary, kind);
}

struct chunk_writer *chunk_writer_create(const char *path, enum file_kind kind)
{
    return start_file(open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600), path, NULL, kind);
}

void chunk_writer_set_limit(struct chunk_writer *writer, uint64_t bytes)
{
    writer->limit = bytes;
}

void chunk_writer_set_owner(struct chunk_writer *writer, uid_t owner, gid_t group)
{
    /* A file system without owners refuses, and the recording is worth having all the same. */
    if (fchown(writer->fd, owner, group) != 0)
        notice("cannot give %s to its user: %s", writer->path, strerror(errno));
}

/* Brings a frame that compressed too well within MAX_COMPRESSION, with one that zstd skips. */
static size_t pad_frame(uint8_t *stored, size_t stored_size, size_t size)
{
    if (size <= stored_size * MAX_COMPRESSION)
        return stored_size;
    const uint32_t skippable[] = {ZSTD_MAGIC_SKIPPABLE_START, size / MAX_COMPRESSION};
    memcpy(stored + stored_size, skippable, sizeof skippable);
    memset(stored + stored_size + sizeof skippable, 0, skippable[1]);
    return stored_size + sizeof skippable + skippable[1];
}

/* Leaves the stored bytes in the buffer, after room for the header. */
static void pack(struct chunk_writer *writer, struct chunk_header *header, const void *bytes)
{
    if (sizeof *header + header->size > writer->capacity) {
        free(writer->buffer);
        writer->buffer = xmalloc(writer->capacity = sizeof *header + header->size);
    }
    if (!writer->zstd && !(writer->zstd = ZSTD_createCCtx()))
        out_of_memory();
    uint8_t *stored = writer->buffer + sizeof *header;
    int level = header->type == CHUNK_THREAD || header->type == CHUNK_SYMBOLS ? THOROUGH_LEVEL : QUICK_LEVEL;
    size_t size = ZSTD_compressCCtx(writer->zstd, stored, header->size, bytes, header->size, level);
    header->flags = ZSTD_isError(size) ? 0 : CHUNK_ZSTD;
    header->stored_size = header->flags ? pad_frame(stored, size, header->size) : header->size;
    if (!header->flags && header->size)
        memcpy(stored, bytes, header->size);
}

bool chunk_writer_add(struct chunk_writer *writer, enum chunk_type type, const void *bytes, size_t size)
{
    if (size > MAX_CHUNK_BYTES && !writer->failure)
        writer->failure = EOVERFLOW;
    if (writer->failure)
        return false;
    struct chunk_header header = {.type = type, .size = size};
    pack(writer, &header, bytes);

    size_t length = sizeof header + header.stored_size;
    uint64_t offset = writer->limit ? writer->position % writer->limit : writer->position;
    if (writer->limit && offset && offset + length > writer->limit) {
        writer->position += writer->limit - offset;
        offset = 0;
    }
    header.position = writer->position;
    /* A chunk larger than the whole circle takes a lap to itself. */
    writer->position += writer->limit && length > writer->limit ? writer->limit : length;
    chunk_header_seal(&header, writer->buffer + sizeof header);
    memcpy(writer->buffer, &header, sizeof header);
    return write_at(writer, writer->buffer, length, sizeof(struct file_header) + offset);
}

uint64_t chunk_writer_size(const struct chunk_writer *writer)
{
    bool wrapped = writer->limit && writer->position > writer->limit;
    return sizeof(struct file_header) + (wrapped ? writer->limit : writer->position);
}

static void writer_free(struct chunk_writer *writer)
{
    ZSTD_freeCCtx(writer->zstd);
    free(writer->buffer);
    free(writer->temporary);
    free(writer->path);
    free(writer);
}

/* If this fails the new file keeps its temporary name, so that neither recording is lost. */
static bool put_in_place(const struct chunk_writer *writer)
{
    char *old = xasprintf("%s" OLD_SUFFIX, writer->path);
    bool placed = false;
    if (rename(writer->path, old) != 0 && errno != ENOENT)
        fail("cannot keep the previous recording as %s: %m; the new one is %s", old, writer->temporary);
    else if (!(placed = rename(writer->temporary, writer->path) == 0))
        fail("cannot write %s: %m; the recording is %s", writer->path, writer->temporary);
    free(old);
    return placed;
}

bool chunk_writer_finish(struct chunk_writer *writer)
{
    /* A network file system may report a failed write only now. */
    if (close(writer->fd) != 0 && !writer->failure)
        writer->failure = errno;
    if (writer->failure && writer->temporary)
        unlink(writer->temporary);
    bool done = writer->failure ? explain_failure(writer->path, writer->failure)
                                : !writer->temporary || put_in_place(writer);
    writer_free(writer);
    return done;
}

void chunk_writer_abandon(struct chunk_writer *writer)
{
    if (!writer)
        return;
    close(writer->fd);
    unlink(writer->temporary ? writer->temporary : writer->path);
    writer_free(writer);
}
