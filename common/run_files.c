/* Writing chunks to NAME.run and NAME.timeline, from any number of processes at once. */
#include "common/chunk.h"
#include "common/run.h"
#include "common/system.h"
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

/* A write past the program's RLIMIT_FSIZE would send it SIGXFSZ. */
static int write_at(int fd, const void *bytes, size_t size, uint64_t offset)
{
    if (offset + size > resource_limit(RLIMIT_FSIZE))
        return -EFBIG;
    long written = SYS(pwrite64, fd, bytes, size, offset);
    return written == (long)size ? 0 : written < 0 ? (int)written : -ENOSPC;
}

static int create_file(struct kept_file *file, const char *path, int flags, enum file_kind kind)
{
    struct file_header header = file_header_for(kind);
    int fd = open_plainly(path, flags | O_CREAT | O_EXCL), status = fd;
    if (fd >= 0) {
        SYS(fchmod, fd, 0600);
        status = write_at(fd, &header, sizeof header, 0);
    }
    kept_file_init(file, fd, flags);
    if (fd >= 0)
        file->fd = descriptor_move_high(fd);
    return status < 0 ? status : file->fd < 0 ? file->fd : 0;
}

int run_files_create(struct run_files *files, const char *directory, const char *name)
{
    int stem = (int)(strlen(name) - strlen(RUN_SUFFIX));
    files->run.fd = files->timeline.fd = -1;
    snprintf(files->run_path, PATH_MAX, "%s/%s", directory, name);
    if (snprintf(files->timeline_path, PATH_MAX, "%s/%.*s" TIMELINE_SUFFIX, directory, stem, name) >=
        PATH_MAX)
        return -ENAMETOOLONG;
    int status = create_file(&files->timeline, files->timeline_path, O_WRONLY, FILE_TIMELINE);
    return status < 0 ? status : create_file(&files->run, files->run_path, O_WRONLY | O_APPEND, FILE_RUN);
}

void run_files_close(struct run_files *files)
{
    kept_file_close(&files->run);
    kept_file_close(&files->timeline);
}

static void seal(uint8_t *chunk, enum chunk_type type, size_t size, uint64_t position)
{
    struct chunk_header header = {
        .type = type, .stored_size = (uint32_t)size, .size = (uint32_t)size, .position = position};
    chunk_header_seal(&header, chunk + sizeof header);
    memcpy(chunk, &header, sizeof header);
}

int run_append(struct run_files *files, enum chunk_type type, uint8_t *chunk, size_t size)
{
    struct stat status = {0};
    int fd = size > MAX_CHUNK_BYTES ? -EFBIG : kept_file_get(&files->run, files->run_path);
    if (fd < 0)
        return fd;
    SYS(fstat, fd, &status);
    seal(chunk, type, size, 0);
    /* With O_APPEND the kernel ignores the offset, and keeps concurrent chunks apart. */
    return write_at(fd, chunk, sizeof(struct chunk_header) + size, (uint64_t)status.st_size);
}

int run_append_timeline(struct run_files *files, uint8_t *chunk, size_t size)
{
    uint64_t limit = files->timeline_limit, whole = sizeof(struct chunk_header) + size;
    int fd = whole > limit ? -ENOSPC : kept_file_get(&files->timeline, files->timeline_path);
    if (fd < 0)
        return fd;
    uint64_t end = *files->timeline_position, position;
    do {
        position = end % limit + whole > limit ? end - end % limit + limit : end;
        if (sizeof(struct file_header) + position % limit + whole > resource_limit(RLIMIT_FSIZE))
            return -EFBIG; /* before a gap is reserved that would read as damage */
    } while (!atomic_compare_exchange_weak(files->timeline_position, &end, position + whole));
    seal(chunk, CHUNK_TIMELINE, size, position);
    int status = write_at(fd, chunk, whole, sizeof(struct file_header) + position % limit);
    uint64_t reserved = position + whole;
    if (status < 0) /* or retries on a full disk would lap the circle */
        atomic_compare_exchange_strong(files->timeline_position, &reserved, end);
    return status;
}
