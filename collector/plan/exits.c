#include "plan/exits.h"

struct exit_search {
    const struct survey *survey;
    struct exits *exits;
    const struct routine *routines[MAX_EXITS];
    size_t routine_count;
};

static void add_exit(struct exits *exits, uint64_t address)
{
    exits->are_too_many |= exits->count == MAX_EXITS;
    if (!exits->are_too_many)
        exits->addresses[exits->count++] = address;
}

static void add_routine(struct exit_search *search, const struct routine *routine)
{
    for (size_t i = 0; i < search->routine_count; i++)
        if (search->routines[i] == routine)
            return;
    search->exits->are_too_many |= search->routine_count == MAX_EXITS;
    if (!search->exits->are_too_many)
        search->routines[search->routine_count++] = routine;
}

/* Without a frame, a switch looks like a tail call through a pointer. */
static bool may_hold_switch(const struct survey *survey, const struct routine *routine)
{
    for (uint64_t address = routine->start + 1; address < routine->end; address++)
        if (survey_has_mark(survey, MARK_CASE, address) || survey_has_mark(survey, MARK_POINTED_TO, address))
            return true;
    return false;
}

static void search_routine(struct exit_search *search, const struct routine *routine)
{
    const struct code_image *image = search->survey->image;
    const struct cfa_rule *usual = &image->machine->rule_after_call;
    bool has_switch = may_hold_switch(search->survey, routine), is_in_epilogue = false;
    struct decoding state = {0};
    struct frame_cursor frames;
    struct instruction step;
    frame_cursor_start(&frames, routine->frame);
    for (uint64_t at = routine->start; image_decode(image, routine->section, at, routine->end, &state, &step);
         at += step.size) {
        const struct cfa_rule *rule = frame_cursor_rule(&frames, at);
        const struct routine *target =
            instruction_jumps(&step) ? survey_routine_at(search->survey, step.target) : NULL;
        bool is_followed = target && !target->section->is_plt && target->declined != PLAN_UNDECODABLE;
        bool has_no_frame = rule->base == usual->base && rule->offset == usual->offset;
        bool leaves = (step.flow == FLOW_JUMP && !is_followed) ||
                      (step.flow == FLOW_INDIRECT_JUMP && has_no_frame && (is_in_epilogue || !has_switch));
        if (is_followed)
            add_routine(search, target);
        if (leaves || step.flow == FLOW_RETURN)
            add_exit(search->exits, at);
        search->exits->leave_early |= leaves;
        is_in_epilogue = step.flow == FLOW_ON && (is_in_epilogue || step.traits & TRAIT_RELEASES_STACK);
    }
}

enum plan_reason exits_find(const struct survey *survey, uint64_t function, struct exits *exits)
{
    const struct routine *routine = survey_routine_at(survey, function);
    struct exit_search search = {survey, exits, {routine}, 1};
    *exits = (struct exits){0};
    if (!routine || routine->start != function)
        return routine ? PLAN_OVERLAPS : PLAN_NO_UNWIND_TABLE;
    if (routine->declined || routine->own_targets & 1)
        return routine->declined ?: PLAN_LOOPS_TO_START;
    for (size_t i = 0; i < search.routine_count; i++)
        search_routine(&search, search.routines[i]);
    return PLAN_OK;
}
