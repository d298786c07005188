#include "plan/displaced.h"

void displaced_start(struct displaced *code, uint64_t function_start)
{
    memset(code, 0, offsetof(struct displaced, bytes));
    code->function_start = function_start;
}

void displaced_add(struct displaced *code, const void *bytes, size_t size)
{
    code->overflowed |= size > sizeof code->bytes - code->size;
    if (code->overflowed)
        return;
    memcpy(code->bytes + code->size, bytes, size);
    code->size += size;
}

void displaced_refer(struct displaced *code, size_t back, enum plan_fixup_kind kind, uint64_t target)
{
    int64_t distance = (int64_t)(target - code->function_start);
    code->overflowed |= code->fixup_count == MAX_DISPLACED_NOTES || !plan_fits(distance, 32);
    if (!code->overflowed)
        code->fixups[code->fixup_count++] = (struct displaced_fixup){
            .stored = {.target = (int32_t)distance, .place = (uint16_t)(code->size - back), .kind = kind}};
}

void displaced_jump(struct displaced *code, size_t back, enum plan_fixup_kind kind, uint64_t target)
{
    displaced_refer(code, back, kind, target);
    if (!code->overflowed)
        code->fixups[code->fixup_count - 1].is_jump = true;
}

void displaced_unwind_as(struct displaced *code, uint64_t address, unsigned pushed)
{
    uint64_t offset = address - code->function_start;
    code->overflowed |= code->origin_count == MAX_DISPLACED_NOTES || offset > UINT16_MAX;
    if (!code->overflowed)
        code->origins[code->origin_count++] =
            (struct plan_origin){(uint16_t)code->size, (uint16_t)offset, (uint16_t)pushed};
}
