/* The module that is being planned: its code, its data and its symbols. None of it is trusted. */
#ifndef PMCB_PLAN_IMAGE_H
#define PMCB_PLAN_IMAGE_H

#include "plan/machine.h"
#include "symbols/table.h"

struct image_section {
    uint64_t start, size;
    const uint8_t *bytes;
    bool is_code, is_plt;
    bool may_hold_addresses;
};

struct code_image {
    const struct instruction_set *machine;
    uint64_t entry_point;
    struct image_section *sections; /* by address, and apart */
    size_t section_count;
    uint64_t code_start, code_end;
    struct symbol_table symbols;
    struct frame_entry *frames;
    size_t frame_count;
    uint64_t *caller_aware_slots; /* in the global offset table, of imports that look at their caller */
    size_t caller_aware_slot_count;
    enum plan_reason declined, only_counted; /* for the whole module */
};

/* `file` must be for x86-64 or arm64, and outlive the image. */
void image_load(struct code_image *image, const struct elf_file *file);
void image_free(struct code_image *image);

const struct image_section *image_section_at(const struct code_image *image, uint64_t address);

/* Decodes the instruction at `address`, which must end by `end`. Both lie in `section`. */
static inline bool image_decode(const struct code_image *image, const struct image_section *section,
                                uint64_t address, uint64_t end, struct decoding *state,
                                struct instruction *instruction)
{
    instruction->address = address;
    instruction->bytes = section->bytes + (address - section->start);
    return address < end && image->machine->decode(instruction, end - address, state);
}

/* Whether this jump leads, directly or by the PLT, to an import that looks at its return address. */
bool image_jumps_to_caller_aware(const struct code_image *image, const struct instruction *jump);

#endif
