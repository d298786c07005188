#include "symbols/debug_file.h"

#include <elfutils/libdwelf.h>
#include <limits.h>
#include <lzma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/memory.h"

enum { LONGEST_BUILD_ID = 64, MOST_EMBEDDED_BYTES = 256 << 20 };

/* What a candidate must match: the build id if there is one, else the checksum of the whole file. */
struct wanted {
    struct build_id id;
    uint32_t checksum;
};

static bool has_checksum(const struct elf_file *file, uint32_t checksum)
{
    uint8_t block[1 << 16];
    uLong sum = crc32(0, NULL, 0);
    for (off_t offset = 0; offset < file->status.st_size;) {
        ssize_t size = pread(file->fd, block, sizeof block, offset);
        if (size <= 0)
            return false;
        sum = crc32(sum, block, (uInt)size);
        offset += size;
    }
    return sum == checksum;
}

static bool try_path(struct elf_file *found, const struct wanted *wanted, const char *path)
{
    if (elf_file_open(found, path) != 0)
        return false;
    GElf_Shdr header;
    bool useful =
        elf_file_section(found, ".symtab", &header) || elf_file_section(found, ".debug_str", &header);
    if (useful &&
        (wanted->id.size ? elf_file_has_build_id(found, wanted->id) : has_checksum(found, wanted->checksum)))
        return true;
    elf_file_close(found);
    return false;
}

static bool try_in(struct elf_file *found, const struct wanted *wanted, const char *directory,
                   size_t directory_size, const char *prefix, const char *name)
{
    char path[PATH_MAX];
    int size = snprintf(path, sizeof path, "%.*s/%s%s", (int)directory_size, directory, prefix, name);
    return size > 0 && (size_t)size < sizeof path && try_path(found, wanted, path);
}

static bool try_debug_directories(struct elf_file *found, const struct wanted *wanted, const char *prefix,
                                  const char *name)
{
    for (const char *list = getenv("PMCB_DEBUG_DIRS"); list && *list; list += strspn(list, ":")) {
        size_t size = strcspn(list, ":");
        if (size > 0 && try_in(found, wanted, list, size, prefix, name))
            return true;
        list += size;
    }
    return try_in(found, wanted, SYSTEM_DEBUG_DIRECTORY, strlen(SYSTEM_DEBUG_DIRECTORY), prefix, name);
}

struct build_id_path {
    char text[(size_t)2 * LONGEST_BUILD_ID + sizeof "/.debug"];
};

static struct build_id_path path_of(struct build_id id)
{
    struct build_id_path path;
    char *out = path.text;
    for (size_t i = 0; i < id.size && i < LONGEST_BUILD_ID; i++)
        out += snprintf(out, sizeof "00/", i == 0 ? "%02x/" : "%02x", id.bytes[i]);
    memcpy(out, ".debug", sizeof ".debug");
    return path;
}

bool debug_file_by_build_id(struct elf_file *found, struct build_id id)
{
    return id.size > 0 &&
           try_debug_directories(found, &(struct wanted){.id = id}, ".build-id/", path_of(id).text);
}

bool debug_file_in_directory(struct elf_file *found, struct build_id id, const char *directory)
{
    return id.size > 0 && try_in(found, &(struct wanted){.id = id}, directory, strlen(directory),
                                 ".build-id/", path_of(id).text);
}

static bool try_around(struct elf_file *found, const struct wanted *wanted, const char *path,
                       const char *name)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return false;
    char directory[PATH_MAX];
    snprintf(directory, sizeof directory, "%.*s/", (int)(slash - path), path);
    return try_in(found, wanted, directory, strlen(directory), "", name) ||
           try_in(found, wanted, directory, strlen(directory), ".debug/", name) ||
           try_debug_directories(found, wanted, directory, name);
}

bool debug_file_by_link(struct elf_file *found, const struct elf_file *binary, const char *path)
{
    struct wanted wanted = {.id = elf_file_build_id(binary)};
    const char *name = binary->elf ? dwelf_elf_gnu_debuglink(binary->elf, &wanted.checksum) : NULL;
    if (!name || strchr(name, '/'))
        return false;
    char real[PATH_MAX];
    return try_around(found, &wanted, path, name) ||
           (realpath(path, real) && try_around(found, &wanted, real, name)) ||
           try_debug_directories(found, &wanted, "", name);
}

bool debug_file_embedded(struct elf_file *found, const struct elf_file *binary)
{
    GElf_Shdr header;
    const Elf_Data *packed = elf_file_contents(binary, ".gnu_debugdata", &header);
    lzma_stream stream = LZMA_STREAM_INIT;
    if (!packed || lzma_stream_decoder(&stream, MOST_EMBEDDED_BYTES, 0) != LZMA_OK)
        return false;
    stream.next_in = packed->d_buf;
    stream.avail_in = packed->d_size;
    char *image = NULL;
    lzma_ret status = LZMA_OK;
    for (size_t capacity = 1 << 16; status == LZMA_OK && capacity <= MOST_EMBEDDED_BYTES; capacity *= 2) {
        image = xreallocarray(image, capacity, 1);
        stream.next_out = (uint8_t *)image + stream.total_out;
        stream.avail_out = capacity - stream.total_out;
        status = lzma_code(&stream, LZMA_FINISH);
    }
    size_t size = stream.total_out;
    lzma_end(&stream);
    if (status == LZMA_STREAM_END)
        return elf_file_adopt_image(found, image, size) == 0;
    free(image);
    return false;
}

bool debug_file_shared_part(struct elf_file *found, const struct elf_file *debug)
{
    GElf_Shdr header;
    const Elf_Data *link = elf_file_contents(debug, ".gnu_debugaltlink", &header);
    if (!link)
        return false;
    const char *path = link->d_buf; /* the build id follows it */
    size_t path_size = strnlen(path, link->d_size) + 1;
    if (path_size >= link->d_size)
        return false;
    struct wanted wanted = {.id = {(const uint8_t *)path + path_size, link->d_size - path_size}};
    return debug_file_by_build_id(found, wanted.id) || (path[0] == '/' && try_path(found, &wanted, path));
}
