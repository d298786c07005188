/*
 * A patch covers a function's first instructions, so these move to a stub. So does every instruction from
 * which the function can get back to them. What stays behind then never runs into the patch, and a loop
 * to the first instruction is not taken for a call.
 */
#include "plan/patch.h"
#include "base/tables.h"

enum { MAX_FUNCTION_TO_SEARCH = 16384, SHORT_JUMP_BITS = 8, ISLAND_SEARCH_ROUTINES = 8 };

struct patch_candidate {
    struct instruction instruction;
    struct patch_candidate *target; /* of its jump, if that is in the list and is no tail call */
    uint16_t place;                 /* in the displaced code */
    bool moves, is_reached;
};

/* The instructions from the patch on: all of them if any jumps back, else those that it covers. */
struct attempt {
    const struct survey *survey;
    const struct routine *function;
    const struct instruction *landing; /* or NULL */
    struct patch *patch;
    struct patch_candidate *list, *end;
    bool moves_loop;
};

static int by_address(const void *key, const void *element)
{
    return ORDER(*(const uint64_t *)key, ((const struct patch_candidate *)element)->instruction.address);
}

static struct patch_candidate *candidate_at(const struct attempt *attempt, uint64_t address)
{
    return bsearch(&address, attempt->list, (size_t)(attempt->end - attempt->list), sizeof *attempt->list,
                   by_address);
}

static enum plan_reason list_candidates(struct attempt *attempt)
{
    const struct routine *function = attempt->function;
    uint64_t address = attempt->patch->address, patch_end = address + attempt->patch->size;
    attempt->moves_loop =
        function->own_targets >> (address - function->start) & ((1U << attempt->patch->size) - 1);
    if (attempt->moves_loop && function->end - function->start > MAX_FUNCTION_TO_SEARCH)
        return PLAN_ENTERED_MIDWAY;
    struct decoding state = {0};
    struct instruction step;
    size_t count = 0;
    for (; (attempt->moves_loop || address < patch_end) &&
           image_decode(attempt->survey->image, function->section, address, function->end, &state, &step);
         address += step.size)
        *APPEND(attempt->list, count) =
            (struct patch_candidate){.instruction = step, .moves = address < patch_end};
    if (!count)
        return PLAN_TOO_SHORT;
    attempt->end = attempt->list + count;

    struct epilogue_watch watch = {0};
    for (struct patch_candidate *each = attempt->list; each < attempt->end; each++) {
        uint64_t target = each->instruction.target;
        if (is_tail_call_of_self(&watch, function, &each->instruction) ||
            !instruction_jumps(&each->instruction))
            continue;
        each->target = candidate_at(attempt, target);
        if (!each->target && target >= attempt->patch->address && target < address)
            return PLAN_ENTERED_MIDWAY; /* into the middle of an instruction */
    }
    return PLAN_OK;
}

static struct patch_candidate *successor(const struct attempt *attempt, struct patch_candidate *candidate)
{
    return instruction_flows_on(&candidate->instruction) && candidate + 1 < attempt->end ? candidate + 1
                                                                                         : NULL;
}

static void move_what_leads_back(struct attempt *attempt)
{
    for (bool changed = true; changed;) {
        changed = false;
        for (struct patch_candidate *each = attempt->end; each-- > attempt->list;) {
            const struct patch_candidate *next = successor(attempt, each);
            if (!each->moves && ((next && next->moves) || (each->target && each->target->moves)))
                changed = each->moves = true;
        }
    }
}

static void find_what_is_reached(struct attempt *attempt)
{
    attempt->list->is_reached = true;
    for (bool changed = true; changed;) {
        changed = false;
        for (struct patch_candidate *each = attempt->list; each < attempt->end; each++) {
            struct patch_candidate *ways[] = {successor(attempt, each), each->target};
            for (size_t i = 0; each->is_reached && i < COUNT_OF(ways); i++)
                if (ways[i] && ways[i]->moves && !ways[i]->is_reached)
                    changed = ways[i]->is_reached = true;
        }
    }
}

/* Data that only looks like an address seldom points to the start of an instruction. */
static bool has_other_way_in(const struct survey *survey, uint64_t address, bool starts_instruction)
{
    return survey_has_mark(survey, MARK_JUMPED_TO, address) ||
           survey_has_mark(survey, MARK_CALLED, address) ||
           (starts_instruction && (survey_has_mark(survey, MARK_POINTED_TO, address) ||
                                   survey_has_mark(survey, MARK_CASE, address)));
}

static bool can_leave_its_place(const struct attempt *attempt, struct patch_candidate *candidate)
{
    const struct instruction *instruction = &candidate->instruction;
    const struct patch_candidate *next = successor(attempt, candidate);
    /* Code that nothing is known to reach is an exception's landing pad, or a case of an unknown table. */
    if (!candidate->is_reached && !(instruction->traits & TRAIT_PADDING))
        return false;
    if (instruction_calls(instruction) && next && next->moves)
        return false;
    for (uint64_t at = instruction->address; at < instruction->address + instruction->size; at++)
        if (at == attempt->function->start
                ? survey_has_mark(attempt->survey, MARK_CASE, at)
                : has_other_way_in(attempt->survey, at, at == instruction->address))
            return false;
    return true;
}

static bool add_instruction(struct attempt *attempt, struct patch_candidate *candidate)
{
    const struct instruction_set *machine = attempt->survey->image->machine;
    const struct instruction *instruction = &candidate->instruction;
    const struct patch_candidate *next = successor(attempt, candidate);
    struct displaced *code = &attempt->patch->code;
    uint64_t after = instruction->address + instruction->size;
    candidate->place = (uint16_t)code->size;
    displaced_unwind_as(code, instruction->address, 0);
    if (!machine->displace(code, instruction))
        return false;
    if (instruction_jumps(instruction) && !candidate->target && code->fixup_count)
        code->fixups[code->fixup_count - 1].is_jump = false;
    if (instruction_flows_on(instruction) && !instruction_calls(instruction) && !(next && next->moves)) {
        displaced_unwind_as(code, after < attempt->function->end ? after : instruction->address, 0);
        machine->add_jump(code, after);
    }
    return !code->overflowed;
}

static void join_inner_jumps(struct attempt *attempt)
{
    struct displaced *code = &attempt->patch->code;
    size_t kept = 0;
    for (size_t i = 0; i < code->fixup_count; i++) {
        const struct plan_fixup *fixup = &code->fixups[i].stored;
        const struct patch_candidate *target =
            code->fixups[i].is_jump
                ? candidate_at(attempt, code->function_start + (uint64_t)(int64_t)fixup->target)
                : NULL;
        if (target && target->moves)
            plan_fix(fixup->kind, code->bytes + fixup->place, fixup->place, target->place);
        else
            code->fixups[kept++] = code->fixups[i];
    }
    code->fixup_count = kept;
}

static enum plan_reason move_instructions(struct attempt *attempt)
{
    const struct instruction_set *machine = attempt->survey->image->machine;
    struct patch *patch = attempt->patch;
    size_t moved = 0;
    move_what_leads_back(attempt);
    find_what_is_reached(attempt);
    for (struct patch_candidate *each = attempt->list; each < attempt->end; each++)
        if (each->moves && (!can_leave_its_place(attempt, each) || ++moved > MAX_DISPLACED_INSTRUCTIONS))
            return PLAN_ENTERED_MIDWAY;

    displaced_start(&patch->code, attempt->function->start);
    if (attempt->landing && machine->follow_landing)
        machine->follow_landing(&patch->code, attempt->landing);
    patch->original_end = patch->address + patch->size;
    for (struct patch_candidate *each = attempt->list; each < attempt->end; each++) {
        if (!each->is_reached)
            continue;
        if (!add_instruction(attempt, each))
            return PLAN_IMMOVABLE;
        if (each->instruction.address + each->instruction.size > patch->original_end)
            patch->original_end = each->instruction.address + each->instruction.size;
    }
    join_inner_jumps(attempt);
    return PLAN_OK;
}

static bool is_free_padding(const struct survey *survey, const struct routine *owner, uint64_t start,
                            uint64_t end)
{
    if (start < owner->padding_start || end > owner->padding_end)
        return false;
    for (uint64_t address = owner->end; address < owner->padding_end; address++)
        if (has_other_way_in(survey, address, false))
            return false;
    return true;
}

/* Takes the far end of the padding, since a short function may need the near end for its own patch. */
static struct routine *find_island(const struct survey *survey, struct routine *function, struct patch *patch)
{
    size_t index = (size_t)(function - survey->routines);
    for (size_t step = 1; step <= 2 * ISLAND_SEARCH_ROUTINES; step++) {
        size_t nearby = step % 2 ? index - (step + 1) / 2 : index + step / 2 - 1;
        if (nearby >= survey->routine_count)
            continue;
        struct routine *owner = &survey->routines[nearby];
        uint64_t island = owner->padding_end - PLAN_ISLAND_BYTES, patch_end = patch->address + patch->size;
        if (owner->padding_end > PLAN_ISLAND_BYTES &&
            plan_fits((int64_t)(island - patch_end), SHORT_JUMP_BITS) &&
            (owner != function || island >= patch_end) &&
            is_free_padding(survey, owner, island, owner->padding_end)) {
            patch->island = island;
            return owner;
        }
    }
    return NULL;
}

/* A plain patch moves no loop and no call, which cost time and hide code from debuggers. */
static enum plan_reason try_patch(struct survey *survey, struct routine *function, struct attempt attempt,
                                  bool must_be_plain)
{
    struct patch *patch = attempt.patch;
    uint64_t end = patch->address + patch->size;
    struct routine *island_owner = NULL;
    patch->island = 0;
    if (end > function->end && !is_free_padding(survey, function, function->end, end))
        return PLAN_TOO_SHORT;
    if (patch->size < survey->image->machine->jump_size &&
        !(island_owner = find_island(survey, function, patch)))
        return PLAN_TOO_SHORT;
    enum plan_reason reason = list_candidates(&attempt) ?: move_instructions(&attempt);
    free(attempt.list);
    if (reason || (must_be_plain && (attempt.moves_loop || patch->code.flags & PLAN_FORGES_RETURN)))
        return reason ?: PLAN_IMMOVABLE;
    if (end > function->end)
        function->padding_start = end;
    if (island_owner)
        island_owner->padding_end = patch->island;
    return PLAN_OK;
}

enum plan_reason patch_choose(struct survey *survey, struct routine *function, struct patch *patch)
{
    const struct instruction_set *machine = survey->image->machine;
    struct instruction first;
    if (!image_decode(survey->image, function->section, function->start, function->end, &(struct decoding){0},
                      &first))
        return PLAN_UNDECODABLE;
    struct attempt attempt = {survey, function, first.traits & TRAIT_LANDING ? &first : NULL, .patch = patch};
    patch->address = function->start + (attempt.landing ? first.size : 0);

    enum plan_reason reason = PLAN_OK;
    for (int must_be_plain = 1; must_be_plain >= 0; must_be_plain--) {
        patch->size = machine->jump_size;
        reason = try_patch(survey, function, attempt, must_be_plain);
        if (!reason)
            return PLAN_OK;
        patch->size = machine->short_jump_size;
        if (patch->size && !try_patch(survey, function, attempt, must_be_plain))
            return PLAN_OK;
    }
    bool loops = function->own_targets >> (patch->address - function->start) & 1;
    return loops && reason == PLAN_ENTERED_MIDWAY ? PLAN_LOOPS_TO_START : reason;
}
