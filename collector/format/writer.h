/* Writes a stored file (format.h) that only its owner can read. */
#ifndef PMCB_FORMAT_WRITER_H
#define PMCB_FORMAT_WRITER_H

#include "common/settings.h"
#include "format.h"
#include <sys/types.h>

#define OLD_SUFFIX ".old"

struct chunk_writer;

/*
 * Writes under a temporary name. chunk_writer_finish() puts the file in place, and keeps what was
 * there as PATH.old.
 */
struct chunk_writer *chunk_writer_replace(const char *path, enum file_kind kind);

/* Writes a new file in place, so that its chunks outlive a killed writer. `path` must not exist. */
struct chunk_writer *chunk_writer_create(const char *path, enum file_kind kind);

/* Makes a created file a circle of `bytes`, in which new chunks overwrite the oldest. */
void chunk_writer_set_limit(struct chunk_writer *writer, uint64_t bytes);

/* Gives the file away; -1 keeps ours. */
void chunk_writer_set_owner(struct chunk_writer *writer, uid_t owner, gid_t group);

/*
 * Compresses and writes a chunk of up to MAX_CHUNK_BYTES. After a failure nothing more is written,
 * and chunk_writer_finish() says why.
 */
bool chunk_writer_add(struct chunk_writer *writer, enum chunk_type type, const void *bytes, size_t size);

/* Bytes in the file so far. */
uint64_t chunk_writer_size(const struct chunk_writer *writer);

/* Both free the writer. A replacement that fails or is abandoned leaves the previous file as it was. */
bool chunk_writer_finish(struct chunk_writer *writer);
void chunk_writer_abandon(struct chunk_writer *writer);

#endif
