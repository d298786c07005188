/* The planner, on damaged ELF files whose code is any bytes at all. */
#include "base/memory.h"
#include "plan/planner.h"
#include "scratch_file.h"
#include <assert.h>

static void check_function(const struct plan *plan, const struct plan_function *function)
{
    static uint8_t code[PLAN_MAX_CODE_BYTES];
    assert(plan_holds(plan, function) && function->code_size <= sizeof code);
    assert(function->code_size && function->original_size >= function->patch_size);
    plan_place_code(plan, function, code, function->start + 4096, 0);
    const struct plan_origin *origins = plan->origins + function->first_origin;
    assert(function->origin_count && origins[0].place == 0);
    for (unsigned i = 0; i < function->origin_count; i++) {
        assert(origins[i].offset < function->size && origins[i].place < function->code_size);
        assert(i == 0 || origins[i].place > origins[i - 1].place);
    }
}

static bool overlap(uint64_t start, unsigned size, uint64_t other_start, unsigned other_size)
{
    return start < other_start + other_size && other_start < start + size;
}

static void check_island(const struct plan *plan, const struct plan_function *function)
{
    uint64_t island = function->start + (uint64_t)function->island_offset;
    assert(plan_fits(function->island_offset - function->patch_offset - function->patch_size, 8));
    for (uint32_t i = 0; i < plan->header->function_count; i++) {
        const struct plan_function *other = &plan->functions[i];
        assert(!overlap(island, PLAN_ISLAND_BYTES, other->start, other->size));
        assert(!overlap(island, PLAN_ISLAND_BYTES, other->start + other->patch_offset, other->patch_size));
        assert(other == function || other->patch_size != 2 ||
               !overlap(island, PLAN_ISLAND_BYTES, other->start + (uint64_t)other->island_offset,
                        PLAN_ISLAND_BYTES));
    }
}

static void check_plan(const void *bytes, size_t size)
{
    struct plan plan;
    bool is_whole = plan_open(&plan, bytes, size);
    assert(is_whole);
    uint64_t free_from = 0;
    for (uint32_t i = 0; i < plan.header->function_count; i++) {
        const struct plan_function *function = &plan.functions[i];
        assert(function->start >= free_from && function->declined < PLAN_REASON_COUNT);
        free_from = function->start + function->size;
        if (function->declined)
            continue;
        check_function(&plan, function);
        if (function->patch_size == 2)
            check_island(&plan, function);
        if (function->patch_offset + function->patch_size > function->size)
            free_from = function->start + function->patch_offset + function->patch_size;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct elf_file file;
    if (elf_file_open(&file, scratch_file(data, size)) == 0 && planner_accepts(&file)) {
        size_t plan_size;
        void *plan = planner_make(&file, &plan_size);
        check_plan(plan, plan_size);
        free(plan);
    }
    elf_file_close(&file);
    return 0;
}
