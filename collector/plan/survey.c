#include "plan/survey.h"
#include "base/tables.h"

/* Addresses in data that routines with an indirect jump refer to. */
struct table_starts {
    uint64_t *items;
    size_t count;
};

static bool is_in_code(const struct code_image *image, uint64_t address)
{
    return address - image->code_start < image->code_end - image->code_start;
}

static void set_mark(struct survey *survey, enum mark mark, uint64_t address)
{
    uint64_t bit = address - survey->image->code_start;
    if (is_in_code(survey->image, address))
        survey->marks[mark][bit / 8] |= (uint8_t)(1 << bit % 8);
}

bool survey_has_mark(const struct survey *survey, enum mark mark, uint64_t address)
{
    uint64_t bit = address - survey->image->code_start;
    return is_in_code(survey->image, address) && survey->marks[mark][bit / 8] >> bit % 8 & 1;
}

bool is_tail_call_of_self(struct epilogue_watch *watch, const struct routine *routine,
                          const struct instruction *instruction)
{
    bool was_in_epilogue = watch->is_in_epilogue;
    watch->is_in_epilogue =
        instruction->flow == FLOW_ON && (was_in_epilogue || instruction->traits & TRAIT_RELEASES_STACK);
    return was_in_epilogue && instruction->flow == FLOW_JUMP && instruction->target == routine->start;
}

static bool holds(const struct routine *routine, uint64_t address)
{
    return address >= routine->start && address < routine->end;
}

static void note_jump(struct survey *survey, struct routine *routine, const struct instruction *jump)
{
    uint64_t offset = jump->target - routine->start;
    if (holds(routine, jump->target)) {
        routine->own_targets |= offset < 32 ? UINT32_C(1) << offset : 0;
        return;
    }
    set_mark(survey, MARK_JUMPED_TO, jump->target);
    *APPEND(survey->crossings, survey->crossing_count) = (struct crossing){routine, jump->target};
    if (image_jumps_to_caller_aware(survey->image, jump))
        routine->only_counted = PLAN_PASSES_RETURN;
}

static void note_call(struct survey *survey, struct routine *routine, const struct instruction *call)
{
    set_mark(survey, MARK_CALLED, call->target);
    /* A retpoline stands for an indirect jump, with whatever that leaves live. */
    if (call->target != routine->start && holds(routine, call->target))
        routine->declined = routine->declined ?: PLAN_ODD_CONVENTION;
}

/* Notes where bytes of unknown nature would lead if they were code. */
static void sweep_unknown(struct survey *survey, const struct image_section *section, uint64_t address,
                          uint64_t end)
{
    struct decoding state = {0};
    for (struct instruction step; address < end; address += step.size) {
        if (!image_decode(survey->image, section, address, end, &state, &step))
            step.size = (uint8_t)survey->image->machine->alignment;
        else if (instruction_jumps(&step) || step.flow == FLOW_CALL)
            set_mark(survey, step.flow == FLOW_CALL ? MARK_CALLED : MARK_JUMPED_TO, step.target);
    }
}

static void sweep_routine(struct survey *survey, struct routine *routine, struct table_starts *tables)
{
    struct frame_cursor frames;
    struct decoding state = {0};
    struct epilogue_watch watch = {0};
    struct instruction step;
    size_t tables_before = tables->count;
    bool may_switch = false;
    frame_cursor_start(&frames, routine->frame);
    for (uint64_t address = routine->start; address < routine->end; address += step.size) {
        state.frame = frame_cursor_rule(&frames, address);
        if (!image_decode(survey->image, routine->section, address, routine->end, &state, &step)) {
            routine->declined = routine->declined ?: PLAN_UNDECODABLE;
            routine->runs_off_end = true;
            sweep_unknown(survey, routine->section, address, routine->end);
            break;
        }
        routine->traits |= step.traits;
        if (!(step.traits & TRAIT_PADDING)) /* a call at the very end does not return */
            routine->runs_off_end = instruction_flows_on(&step) && !instruction_calls(&step);
        if (!is_tail_call_of_self(&watch, routine, &step) && instruction_jumps(&step))
            note_jump(survey, routine, &step);
        else if (step.flow == FLOW_CALL)
            note_call(survey, routine, &step);
        else if (step.flow == FLOW_INDIRECT_JUMP && image_jumps_to_caller_aware(survey->image, &step))
            routine->only_counted = PLAN_PASSES_RETURN;
        may_switch |= step.flow == FLOW_INDIRECT_JUMP && !step.reference;
        if (is_in_code(survey->image, step.reference))
            set_mark(survey, MARK_POINTED_TO, step.reference);
        else if (step.reference && survey->image->machine->has_relative_tables)
            *APPEND(tables->items, tables->count) = step.reference;
    }
    if (!may_switch)
        tables->count = tables_before;
}

/* Linkers fill the space between object files with zeros. */
static uint64_t end_of_padding(const struct code_image *image, const struct image_section *section,
                               uint64_t address, uint64_t end)
{
    struct decoding state = {0};
    struct instruction step;
    uint64_t zeros = address;
    while (zeros < end && !section->bytes[zeros - section->start])
        zeros++;
    if (zeros == end)
        return end;
    while (image_decode(image, section, address, end, &state, &step) && step.traits & TRAIT_PADDING)
        address += step.size;
    return address;
}

static void sweep_section(struct survey *survey, const struct image_section *section, size_t *next,
                          struct table_starts *tables)
{
    uint64_t address = section->start, end = section->start + section->size;
    for (struct routine *last = NULL;;) {
        bool has_more = *next < survey->routine_count && survey->routines[*next].section == section;
        uint64_t gap_end = has_more ? survey->routines[*next].start : end;
        if (end_of_padding(survey->image, section, address, gap_end) < gap_end) {
            sweep_unknown(survey, section, address, gap_end);
        } else if (last && !last->runs_off_end) {
            last->padding_start = address;
            last->padding_end = gap_end;
        }
        if (!has_more)
            return;
        last = &survey->routines[(*next)++];
        sweep_routine(survey, last, tables);
        address = last->end;
    }
}

static int by_value(const void *left, const void *right)
{
    return ORDER(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* A table's length is not stored. Reading too far only marks too much, which errs towards declining. */
static void mark_cases(struct survey *survey, struct table_starts *tables)
{
    SORT(tables->items, tables->count, by_value);
    for (size_t i = 0; i < tables->count; i++) {
        uint64_t table = tables->items[i], next = i + 1 < tables->count ? tables->items[i + 1] : UINT64_MAX;
        const struct image_section *section = image_section_at(survey->image, table);
        int32_t entry;
        for (uint64_t at = table; section && at < next && at + sizeof entry <= section->start + section->size;
             at += sizeof entry) {
            memcpy(&entry, section->bytes + (at - section->start), sizeof entry);
            if (!is_in_code(survey->image, table + (uint64_t)(int64_t)entry))
                break;
            set_mark(survey, MARK_CASE, table + (uint64_t)(int64_t)entry);
        }
    }
}

/* Function pointers, computed gotos and the switches of code that is not position-independent. */
static void mark_stored_addresses(struct survey *survey, const struct image_section *section)
{
    uint64_t word;
    for (uint64_t at = -section->start % sizeof word; at + sizeof word <= section->size; at += sizeof word) {
        memcpy(&word, section->bytes + at, sizeof word);
        set_mark(survey, MARK_POINTED_TO, word);
    }
}

void survey_take(struct survey *survey, const struct code_image *image)
{
    *survey = (struct survey){.image = image};
    for (int mark = 0; mark < MARK_KINDS; mark++)
        survey->marks[mark] = xcalloc((image->code_end - image->code_start) / 8 + 1, 1);
    survey_list_routines(survey);

    struct table_starts tables = {0};
    for (size_t i = 0, next = 0; i < image->section_count; i++) {
        if (image->sections[i].is_code)
            sweep_section(survey, &image->sections[i], &next, &tables);
        if (image->sections[i].may_hold_addresses)
            mark_stored_addresses(survey, &image->sections[i]);
    }
    mark_cases(survey, &tables);
    free(tables.items);
    for (size_t i = 0; i < image->symbols.count; i++)
        set_mark(survey, MARK_JUMPED_TO, image->symbols.entries[i].start);
    survey_judge_roles(survey);
}

void survey_free(struct survey *survey)
{
    free(survey->routines);
    free(survey->crossings);
    for (int mark = 0; mark < MARK_KINDS; mark++)
        free(survey->marks[mark]);
}
