#include "symbols/identity.h"

#include <string.h>

uint64_t modification_time(const struct stat *status)
{
    return (uint64_t)status->st_mtim.tv_sec * 1000000000 + (uint64_t)status->st_mtim.tv_nsec;
}

struct module_identity identity_of_file(const struct elf_file *file, const char *path,
                                        uint8_t build_id[MAX_BUILD_ID_BYTES])
{
    struct build_id id = elf_file_build_id(file);
    size_t size = id.size <= MAX_BUILD_ID_BYTES ? id.size : 0;
    if (size > 0)
        memcpy(build_id, id.bytes, size);
    return (struct module_identity){path, build_id, size, (uint64_t)file->status.st_size,
                                    modification_time(&file->status)};
}

bool module_identify(const char *path, struct module_identity *identity, uint8_t build_id[MAX_BUILD_ID_BYTES])
{
    struct elf_file file;
    if (elf_file_open(&file, path) != 0)
        return false;
    *identity = identity_of_file(&file, path, build_id);
    elf_file_close(&file);
    return true;
}

bool identities_match(const struct module_identity *a, const struct module_identity *b)
{
    if (a->build_id_size > 0 && b->build_id_size > 0)
        return a->build_id_size == b->build_id_size &&
               memcmp(a->build_id, b->build_id, a->build_id_size) == 0;
    return a->size > 0 && a->size == b->size && a->mtime == b->mtime;
}

bool file_has_identity(const struct elf_file *file, const struct module_identity *identity)
{
    uint8_t build_id[MAX_BUILD_ID_BYTES];
    struct module_identity own = identity_of_file(file, "", build_id);
    return (own.build_id_size > 0 || identity->build_id_size == 0) && identities_match(&own, identity);
}

size_t length_without_deleted(const char *path)
{
    static const char suffix[] = " (deleted)";
    size_t length = strlen(path), suffix_length = sizeof suffix - 1;
    return length > suffix_length && strcmp(path + length - suffix_length, suffix) == 0
               ? length - suffix_length
               : length;
}
