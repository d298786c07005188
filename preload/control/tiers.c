#include "control/tiers.h"
#include "image/modules.h"
#include "measure/meter.h"
#include <sys/mman.h>
#include <sys/resource.h>

#define WINDOW (10 * MILLISECOND)

/* Per mille of a thread's time that hooks may cost, and that new paths may before none is measured. */
enum { AFFORDABLE = 5, AFFORDABLE_ON_NEW = 5 };

/* A process may spend this much on either in any case, so that small programs keep all their paths. */
#define GRACE (2500 * MICROSECOND)
#define GRACE_ON_NEW (15 * MILLISECOND)

/* A reading that seems to have taken longer was preempted. */
#define LONGEST_NEW_PATH (250 * MICROSECOND)

/* Where address space is limited, the threads' tables may take one part in this many. */
enum { SHARE_OF_ADDRESS_SPACE = 16 };

uint32_t *debts;
_Atomic uint64_t *claims;

static struct counted_slot *no_slots;
static _Atomic uint64_t table_count;
static _Atomic uint64_t all_spent, all_on_new; /* in the windows that have ended */

bool tiers_start(void)
{
    static struct frame no_frame;
    debts = map_memory((COUNTED_SLOTS + MAX_PATCHED) * sizeof *debts);
    idle_thread.tiers.in_use = no_slots = map_memory(COUNTED_SLOTS * sizeof *no_slots);
    claims = map_memory(COUNTED_SLOTS * sizeof *claims);
    idle_thread.top = &no_frame;
    return debts && no_slots && claims;
}

void tiers_expect(const struct module *module)
{
    enum { SLOTS_IN_PAGE = LARGEST_PAGE / sizeof *debts };
    uint32_t first = slot_number(module->low) & -SLOTS_IN_PAGE;
    size_t count =
        least((module->high - module->low) / sizeof(struct counted_slot) + SLOTS_IN_PAGE, COUNTED_SLOTS);
    for (size_t part; count && process.settings.counts_tiny_compiled; count -= part, first = 0) {
        part = least(count, COUNTED_SLOTS - first);
        populate_memory(debts + first, part * sizeof *debts);
        populate_memory((void *)(claims + first), part * sizeof *claims);
    }
}

void tiers_reset(struct thread *thread)
{
    unmap_memory(thread->tiers.tables, sizeof *thread->tiers.tables);
    table_count -= thread->tiers.tables != NULL;
    all_spent += thread->tiers.spent;
    all_on_new += thread->tiers.on_new;
    thread->tiers = (struct tiers){.in_use = no_slots};
}

void tiers_select(struct thread *thread)
{
    struct counted_tables *tables = thread->control.is_toggled_on ? thread->tiers.tables : NULL;
    thread->tiers.in_use = tables ? tables->compiled : no_slots;
    stub_counters = tables ? tables->patched : NULL;
}

void tiers_suspend(struct thread *thread)
{
    thread->tiers.in_use = no_slots;
}

void tiers_forget_compiled(struct thread *thread)
{
    if (!thread->tiers.tables || !process.settings.counts_tiny_compiled)
        return;
    /* A hook that a handler interrupted may still follow `calls`. */
    for (struct counted_slot *slot = thread->tiers.tables->compiled, *end = slot + COUNTED_SLOTS; slot < end;
         slot++)
        if (slot->function)
            slot->function = 0;
    tiers_select(thread);
}

static void follow_window(struct thread *thread)
{
    struct tiers *tiers = &thread->tiers;
    uint64_t cpu = lane_cpu(thread->lane), elapsed = excess(cpu, tiers->window_start);
    if (elapsed < WINDOW)
        return;
    all_spent += tiers->spent;
    all_on_new += tiers->on_new;
    tiers->spent_before = 1000 * tiers->spent / elapsed;
    tiers->on_new_before = 1000 * tiers->on_new / elapsed;
    tiers->spent = tiers->on_new = 0;
    tiers->window_start = cpu;
}

static bool hooks_cost_too_much(const struct tiers *tiers)
{
    return all_spent + tiers->spent > GRACE &&
           most(tiers->spent_before, 1000 * tiers->spent / WINDOW) > AFFORDABLE;
}

static bool new_paths_cost_too_much(const struct tiers *tiers)
{
    return all_on_new + tiers->on_new > GRACE_ON_NEW &&
           most(tiers->on_new_before, 1000 * tiers->on_new / WINDOW) > AFFORDABLE_ON_NEW;
}

/* For a function's first call, and when its debt is due. */
bool tiers_judge(struct thread *thread, uint32_t *debt)
{
    if (*debt == DEBT_IS_TINY || thread->tiers.lacks_room)
        return !thread->tiers.lacks_room;
    follow_window(thread);
    bool is_tiny = *debt ? hooks_cost_too_much(&thread->tiers) : new_paths_cost_too_much(&thread->tiers);
    *debt = is_tiny ? DEBT_IS_TINY : 1;
    return is_tiny;
}

void tiers_charge_new(struct thread *thread, uint32_t number, uint64_t cost)
{
    cost = least(cost, LONGEST_NEW_PATH);
    thread->tiers.on_new += cost;
    cost /= 2; /* elsewhere it weighs less, as it does not come again */
    thread->tiers.spent += cost;
    follow_window(thread);
    if (new_paths_cost_too_much(&thread->tiers))
        debts[number] = DEBT_IS_TINY;
    else if (debts[number] <= DEBT_BUDGET_NS)
        debts[number] += (uint32_t)least(cost, DEBT_BUDGET_NS / 4); /* one slow reading may be bad luck */
}

static void map_tables(struct thread *thread, void *unused)
{
    (void)unused;
    if (thread->tiers.tables) /* a signal handler was quicker */
        return;
    bool has_room = (table_count + 1) * sizeof(struct counted_tables) <=
                    resource_limit(RLIMIT_AS) / SHARE_OF_ADDRESS_SPACE;
    struct counted_tables *tables = has_room ? map_memory(sizeof *tables) : NULL;
    if (tables && SYS(madvise, tables, sizeof *tables, MADV_WIPEONFORK) == 0) {
        SYS(madvise, tables, sizeof *tables, MADV_NOHUGEPAGE);
        thread->tiers.tables = tables;
        table_count++;
    } else {
        thread->tiers.lacks_room = true;
        unmap_memory(tables, sizeof *tables);
    }
}

static void add_counter(struct thread *thread, void *target)
{
    struct arena *arena = &process.run.arena;
    struct tiers *tiers = &thread->tiers;
    uint32_t number = tree_child(thread, ROOT, target);
    struct node *node = thread->tree.branches[number].node;
    if (number == ROOT || node->counter_page) /* there is no room, or a signal handler was quicker */
        return;
    if (tiers->counters % COUNTERS_IN_PAGE == 0) {
        struct chain_page *last = arena_page(arena, tiers->counter_page);
        _Atomic page_t *link = last ? &last->next : &thread->lane->first_counters;
        if (!arena_follow(arena, link)) {
            thread->lane->flags |= THREAD_NODES_MISSING;
            return;
        }
        tiers->counter_page = *link;
    }
    node->counter_index = tiers->counters++ % COUNTERS_IN_PAGE;
    node->counter_page = tiers->counter_page;
}

uint64_t *tiers_counter(struct thread *thread, const struct module *module, uintptr_t address)
{
    if (!thread->tiers.tables && !thread->tiers.lacks_room) {
        run_aside(thread, map_tables, NULL);
        tiers_select(thread);
    }
    thread->lane->has_counted = true;
    struct target target = {.kind = NODE_COUNTED, .module = module, .address = address};
    uint32_t node = tree_find(thread, ROOT, &target);
    if (node == ROOT || !thread->tree.branches[node].node->counter_page) {
        run_aside(thread, add_counter, &target);
        node = tree_find(thread, ROOT, &target);
    }
    return node_counter(&process.run.arena, thread->tree.branches[node].node);
}
