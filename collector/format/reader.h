/*
 * Reads the chunks of a stored file (format.h), checked and decompressed, and steps over damage.
 */
#ifndef PMCB_FORMAT_READER_H
#define PMCB_FORMAT_READER_H

#include "common/settings.h"
#include "format.h"

#define CHUNKS_OF(type) (1U << (type))

/* A chunk decompresses to at most this many times its stored size, so a small file is quick to read. */
enum { MAX_COMPRESSION = 1024 };

/* `bytes` is valid until the next call on the same reader. */
struct chunk {
    enum chunk_type type;
    const uint8_t *bytes;
    size_t size;
    uint64_t offset; /* for chunk_reader_at() */
};

struct chunk_reader;

/* Opens a regular file that the user named; links are followed. */
struct chunk_reader *chunk_reader_open(const char *path, enum file_kind kind);

/* Opens a file found in a directory that others may write to. Refuses all but plain files. */
struct chunk_reader *chunk_reader_open_in(const char *directory, const char *name, enum file_kind kind);

/* A second reader of the same open file, at its start. */
struct chunk_reader *chunk_reader_clone(const struct chunk_reader *reader);

/*
 * Gives the next intact chunk of one of `types`, such as CHUNKS_OF(CHUNK_KERNEL); false at the end.
 * A NAME.timeline file is read from its oldest chunk to its newest.
 */
bool chunk_reader_next(struct chunk_reader *reader, unsigned types, struct chunk *chunk);

/* Reads a chunk again, and leaves the place of chunk_reader_next() alone. */
bool chunk_reader_at(struct chunk_reader *reader, uint64_t offset, struct chunk *chunk);

/* From now on, checks the chunks that are stepped over as well. */
void chunk_reader_check_all(struct chunk_reader *reader);

/* What the reader has met so far. */
struct read_status {
    uint64_t offset, size;  /* how far it has come, of how many bytes */
    uint64_t damaged_bytes; /* stepped over */
    bool cut;               /* the last chunk is incomplete, as it also is while being written */
    bool wrapped;           /* a circular file has overwritten its oldest chunks */
};
const struct read_status *chunk_reader_status(const struct chunk_reader *reader);

void chunk_reader_close(struct chunk_reader *reader);

#endif
