#include "unwind/walk.h"
#include "base/arrays.h"

#include "unwind/expression.h"
#include "unwind/guess.h"

static bool follow_rule(struct walker *walker, const struct code_place *place, const struct frame_rule *rule,
                        struct walk_cursor *caller, uint64_t *cfa)
{
    const struct registers *registers = &walker->cursor.registers;
    struct recipe_inputs inputs = {registers, 0, &walker->stack,
                                   place->has_thunks ? walker->constants : NULL};
    uint64_t pc = registers->value[REGISTER_PC] - walker->cursor.has_returned;
    if (!recipe_follow(&rule->cfa, &inputs, &inputs.cfa) &&
        !guess_cfa(walker, rule, pc - (place->address - rule->function), &inputs.cfa))
        return false;
    *cfa = inputs.cfa;

    struct registers *outer = &caller->registers;
    *caller = (struct walk_cursor){*registers, !rule->is_signal_frame};
    /* arm64's link register holds the return address until a function saves it, and so before any call. */
    bool keeps_link = REGISTER_RETURN != REGISTER_PC && !walker->cursor.has_returned;
    outer->known &= CALLEE_SAVED | (uint64_t)keeps_link << REGISTER_RETURN;
    register_set(outer, REGISTER_SP, *cfa);
    for (const struct recipe *recipe = rule->recipes; recipe < END_OF(rule->recipes, rule->count); recipe++) {
        uint64_t value;
        /* An epilogue pops registers with no word of it in the rules. */
        if (recipe->kind == SAVED_AT_CFA && *cfa + (uint64_t)recipe->offset < registers->value[REGISTER_SP] &&
            recipe->target != REGISTER_RETURN)
            continue;
        if (recipe_follow(recipe, &inputs, &value))
            register_set(outer, recipe->target, value);
        else
            outer->known &= ~(UINT64_C(1) << recipe->target);
    }
    if (!register_is_known(outer, REGISTER_RETURN))
        return false;
    register_set(outer, REGISTER_PC, plain_code_address(outer->value[REGISTER_RETURN]));
    return true;
}

static bool makes_progress(const struct walk_cursor *from, const struct walk_cursor *to)
{
    return to->registers.value[REGISTER_SP] != from->registers.value[REGISTER_SP] ||
           to->registers.value[REGISTER_PC] != from->registers.value[REGISTER_PC];
}

enum step { STEP_TAKEN, STEP_AT_ROOT, STEP_FAILED };

static enum step step(struct walker *walker, const struct code_place *place, struct walked_frame *frame,
                      struct walk_cursor *caller)
{
    const struct frame_rule *rule = place->rules ? rule_table_find(place->rules, place->address) : NULL;
    frame->function = rule ? rule->function : place->address;
    bool is_signal_frame = guess_signal_frame(walker, place, caller);
    if (is_signal_frame || (rule && rule->is_signal_frame))
        frame->address += walker->cursor.has_returned; /* nothing called the handler from before there */
    if (is_signal_frame)
        return register_is_known(&caller->registers, REGISTER_PC) ? STEP_TAKEN : STEP_FAILED;
    if (rule ? rule->is_outermost : place->rules && rule_table_is_entry(place->rules, place->address))
        return STEP_AT_ROOT;
    if (place->lacks_frame_pointers)
        return STEP_FAILED;
    if (!(rule ? follow_rule(walker, place, rule, caller, &frame->cfa)
               : guess_caller(walker, place, caller, &frame->cfa)))
        return STEP_FAILED;
    if (rule && !caller->registers.value[REGISTER_PC])
        return STEP_AT_ROOT; /* as Go and coroutines mark it */
    return makes_progress(&walker->cursor, caller) ? STEP_TAKEN : STEP_FAILED;
}

/* Only a thunk's rule finds the return address by an expression. The word after it is the thunk's callee. */
static uint64_t callee_of_thunk(struct walker *walker, const struct code_place *place)
{
    const struct frame_rule *rule = place->rules ? rule_table_find(place->rules, place->address) : NULL;
    struct recipe_inputs inputs = {&walker->cursor.registers, 0, &walker->stack, walker->constants};
    uint64_t slot, callee;
    for (unsigned i = 0; rule && i < rule->count; i++)
        if (rule->recipes[i].target == REGISTER_RETURN && recipe_find_slot(&rule->recipes[i], &inputs, &slot))
            return constant_read(walker->constants, slot + sizeof slot, &callee) ? callee : 0;
    return 0;
}

/* The function with hooks that the last frame has called, or 0 if that is not known. */
static uint64_t hooked_callee(struct walker *walker, const struct code_place *place)
{
    if (place->has_thunks)
        return callee_of_thunk(walker, place);
    bool may_tell = walker->cursor.has_returned && place->rules && rule_table_has_late_hooks(place->rules);
    return may_tell ? guess_hooked_callee(walker, walker->cursor.registers.value[REGISTER_PC]) : 0;
}

/* A function that ended in a jump has no frame, though its call goes on. It is put back at its very start. */
static void restore_tail_caller(struct walker *walker, uint64_t address)
{
    struct code_place called;
    if (!address || walker->count < 2 || walker->count == MAX_WALKED_FRAMES ||
        !walker->locate(walker->context, address, &called) || !called.rules || called.has_thunks)
        return;
    struct walked_frame *caller = &walker->frames[walker->count - 1], *inner = caller - 1;
    const struct frame_rule *rule = rule_table_find(called.rules, called.address);
    if (!rule || (called.module == inner->module && rule->function == inner->function))
        return;
    walker->frames[walker->count++] = *caller;
    *caller = (struct walked_frame){called.module, rule->function, inner->cfa, rule->function};
}

enum walk_ending walk_stack(struct walker *walker)
{
    /* What follows a guess is kept only if it leads to the root. */
    size_t trusted = walker->count + 1;
    bool is_guessing = false, follows_thunk = false;
    enum walk_ending ending = WALK_LOST;
    while (walker->count < MAX_WALKED_FRAMES) {
        struct walk_cursor *cursor = &walker->cursor, caller;
        struct code_place place;
        if (!walker->locate(walker->context, cursor->registers.value[REGISTER_PC] - cursor->has_returned,
                            &place))
            break;
        struct walked_frame *frame = &walker->frames[walker->count++];
        *frame = (struct walked_frame){.module = place.module, .address = place.address};
        walker->stack.fell_short = false;
        cursor->registers.value[REGISTER_SP] += place.pushed;
        enum step outcome = step(walker, &place, frame, &caller);
        if (outcome == STEP_AT_ROOT)
            return WALK_WHOLE;
        if (outcome == STEP_FAILED) {
            cursor->registers.value[REGISTER_SP] -= place.pushed;
            ending = walker->stack.fell_short && !walker->stack.live_thread ? WALK_SHORT_OF_STACK : WALK_LOST;
            break;
        }
        uint64_t callee = hooked_callee(walker, &place);
        if (!follows_thunk)
            restore_tail_caller(walker, callee);
        follows_thunk = place.has_thunks && callee;
        /* Most generated code keeps frame pointers; compiled code without rules may use the register for
         * data. */
        is_guessing |= place.rules && !rule_table_find(place.rules, place.address);
        trusted = is_guessing ? trusted : walker->count + 1;
        *cursor = caller;
    }
    if (walker->count <= trusted)
        return ending;
    walker->count = trusted;
    return WALK_LOST;
}
