#include "plan/planner.h"
#include "base/memory.h"
#include "common/chunk.h"
#include "plan/patch.h"
#include <stdio.h>

enum part { PART_FUNCTIONS, PART_FIXUPS, PART_ORIGINS, PART_BYTES, PART_COUNT };

struct growing_part {
    FILE *stream;
    char *bytes;
    size_t size;
    uint32_t count; /* of its items */
};

static void open_part(struct growing_part *part)
{
    *part = (struct growing_part){0};
    if (!(part->stream = open_memstream(&part->bytes, &part->size)))
        out_of_memory();
}

/* Returns the index of the first. */
static uint32_t add_items(struct growing_part *part, const void *items, size_t size, size_t count)
{
    if (size && count && fwrite(items, size, count, part->stream) != count)
        out_of_memory();
    part->count += (uint32_t)count;
    return part->count - (uint32_t)count;
}

static void close_part(struct growing_part *part)
{
    if (fclose(part->stream) != 0)
        out_of_memory();
}

static void store_patch(struct growing_part *parts, const struct code_image *image,
                        const struct routine *routine, const struct patch *patch,
                        struct plan_function *function)
{
    const struct displaced *code = &patch->code;
    const uint8_t *original = routine->section->bytes + (patch->address - routine->section->start);
    function->only_counted = routine->only_counted;
    function->flags = code->flags;
    function->patch_offset = (uint8_t)(patch->address - routine->start);
    function->patch_size = (uint8_t)patch->size;
    if (patch->island) {
        const struct image_section *section = image_section_at(image, patch->island);
        function->island_offset = (int16_t)(patch->island - routine->start);
        memcpy(function->island_original, section->bytes + (patch->island - section->start),
               PLAN_ISLAND_BYTES);
    }
    function->original_size = (uint16_t)(patch->original_end - patch->address);
    function->original = add_items(&parts[PART_BYTES], original, 1, function->original_size);
    function->code_size = (uint16_t)code->size;
    function->code = add_items(&parts[PART_BYTES], code->bytes, 1, code->size);
    function->origin_count = (uint16_t)code->origin_count;
    function->first_origin =
        add_items(&parts[PART_ORIGINS], code->origins, sizeof *code->origins, code->origin_count);
    function->fixup_count = (uint16_t)code->fixup_count;
    function->first_fixup = parts[PART_FIXUPS].count;
    for (size_t i = 0; i < code->fixup_count; i++)
        add_items(&parts[PART_FIXUPS], &code->fixups[i].stored, sizeof(struct plan_fixup), 1);
}

static void plan_functions(struct growing_part *parts, const struct code_image *image)
{
    struct survey survey;
    struct patch *patch = xmalloc(sizeof *patch);
    survey_take(&survey, image);
    for (size_t i = 0; i < survey.routine_count; i++) {
        struct routine *routine = &survey.routines[i];
        struct plan_function function = {
            .start = routine->start,
            .size = (uint32_t)(routine->end - routine->start),
            .declined = routine->declined ?: patch_choose(&survey, routine, patch),
        };
        if (!function.declined)
            store_patch(parts, image, routine, patch, &function);
        add_items(&parts[PART_FUNCTIONS], &function, sizeof function, 1);
    }
    survey_free(&survey);
    free(patch);
}

static struct plan_header header_for(const struct elf_file *file, const struct growing_part *parts)
{
    GElf_Ehdr elf_header = {0};
    gelf_getehdr(file->elf, &elf_header);
    struct plan_header header = {
        .version = PLAN_VERSION,
        .machine = elf_header.e_machine,
        .function_count = parts[PART_FUNCTIONS].count,
        .fixup_count = parts[PART_FIXUPS].count,
        .origin_count = parts[PART_ORIGINS].count,
        .byte_count = parts[PART_BYTES].count,
        .file_size = (uint64_t)file->status.st_size,
        .file_mtime =
            (uint64_t)file->status.st_mtim.tv_sec * 1000000000 + (uint64_t)file->status.st_mtim.tv_nsec,
    };
    memcpy(header.magic, PLAN_MAGIC, sizeof header.magic);
    struct build_id id = elf_file_build_id(file);
    if (id.size && id.size <= PLAN_BUILD_ID_BYTES) {
        header.build_id_size = (uint8_t)id.size;
        memcpy(header.build_id, id.bytes, id.size);
    }
    return header;
}

bool planner_accepts(const struct elf_file *file)
{
    GElf_Ehdr header;
    return gelf_getehdr(file->elf, &header) && header.e_ident[EI_CLASS] == ELFCLASS64 &&
           header.e_ident[EI_DATA] == ELFDATA2LSB && (header.e_type == ET_EXEC || header.e_type == ET_DYN) &&
           (header.e_machine == EM_X86_64 || header.e_machine == EM_AARCH64);
}

void *planner_make(const struct elf_file *file, size_t *size)
{
    struct code_image image;
    struct growing_part parts[PART_COUNT], whole;
    for (int i = 0; i < PART_COUNT; i++)
        open_part(&parts[i]);
    image_load(&image, file);
    if (!image.declined)
        plan_functions(parts, &image);
    struct plan_header header = header_for(file, parts);
    header.declined = image.declined;
    image_free(&image);

    open_part(&whole);
    add_items(&whole, &header, sizeof header, 1);
    for (int i = 0; i < PART_COUNT; i++) {
        close_part(&parts[i]);
        add_items(&whole, parts[i].bytes, parts[i].size, 1);
        free(parts[i].bytes);
    }
    close_part(&whole);
    header.checksum = crc32c(whole.bytes + PLAN_CHECKED_FROM, whole.size - PLAN_CHECKED_FROM);
    *size = whole.size;
    return memcpy(whole.bytes, &header, sizeof header);
}
