/*
 * Taking the full hook off hot, tiny functions. Each function starts as measured, and runs up a debt
 * for what its hooks cost. While hooks cost the thread little, debts are forgiven. Otherwise a
 * function whose debt reaches the budget is only counted from then on, and samples find its cost.
 */
#ifndef PMCB_CONTROL_TIERS_H
#define PMCB_CONTROL_TIERS_H

#include "state/process.h"

/* Functions are numbered: by their slot if they have compiler's hooks, and after those by their stub. */
extern uint32_t *debts;

/* By slot: who may still measure its function (sources/reviews.h). */
extern _Atomic uint64_t *claims;

/* Functions with hooks are at least 16 bytes apart. Of two that meet in a slot, the second stays measured. */
static ALWAYS_INLINE uint32_t slot_number(uintptr_t function)
{
    return function / sizeof(struct counted_slot) % COUNTED_SLOTS;
}

/* The function that the thread counts in this one's slot, or 0. */
static ALWAYS_INLINE uintptr_t tiers_holder(const struct thread *thread, uintptr_t function)
{
    return thread->tiers.tables ? thread->tiers.tables->compiled[slot_number(function)].function : 0;
}

enum { DEBT_BUDGET_NS = 20000 };
#define DEBT_IS_TINY UINT32_MAX

/* Runs aside. False if there is no memory for it. */
bool tiers_start(void);

/* Runs aside, for a module with compilers' hooks: its slots come at once, and not by a fault for each page.
 */
void tiers_expect(const struct module *module);

/* Runs aside, for a thread that begins. */
void tiers_reset(struct thread *thread);

/* Follows the thread's toggle. */
void tiers_select(struct thread *thread);

/* The addresses in the thread's slots may mean something else. Any thread may call the first. */
void tiers_suspend(struct thread *thread);
void tiers_forget_compiled(struct thread *thread);

bool tiers_judge(struct thread *thread, uint32_t *debt);

/* Charges a call that took the usual path. True if the function is to be only counted. */
static ALWAYS_INLINE bool tiers_charge(struct thread *thread, uint32_t number, uint32_t cost)
{
    uint32_t *debt = &debts[number], before = *debt;
    thread->tiers.spent += cost;
    if (unlikely(before - 1 >= DEBT_BUDGET_NS))
        return tiers_judge(thread, debt);
    *debt = before + cost;
    return false;
}

/* Charges a call that needed a full reading because it had no edge. */
void tiers_charge_new(struct thread *thread, uint32_t number, uint64_t cost);

/* Inside a boundary. Gives the thread its tables if it has none, and returns the function's counter or NULL.
 */
uint64_t *tiers_counter(struct thread *thread, const struct module *module, uintptr_t address);

#endif
