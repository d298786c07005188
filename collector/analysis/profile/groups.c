#include "analysis/profile/groups.h"
#include "analysis/profile/tally.h"

struct member {
    int64_t group;
    uint32_t thread;
};

static int compare_members(const void *a_pointer, const void *b_pointer)
{
    const struct member *a = a_pointer, *b = b_pointer;
    return a->group != b->group ? ORDER(a->group, b->group) : ORDER(a->thread, b->thread);
}

static struct member *list_members(const struct profile *profile, enum group_kind kind, size_t *count)
{
    struct member *members = xcalloc(profile->thread_count, sizeof *members);
    const char *host = NULL;
    int64_t host_number = 0;
    *count = 0;
    for (uint32_t i = 0; i < profile->thread_count; i++) {
        const struct process *process = &profile->processes[profile->threads[i].process];
        host_number += process->host != host;
        host = process->host;
        int64_t groups[] = {
            [GROUP_THREAD] = i,
            [GROUP_PROCESS] = profile->threads[i].process,
            [GROUP_RANK] = process->rank,
            [GROUP_HOST] = host_number,
        };
        if (groups[kind] >= 0)
            members[(*count)++] = (struct member){groups[kind], i};
    }
    SORT(members, *count, compare_members);
    return members;
}

static void *copy_of(const void *array, size_t count, size_t size)
{
    return memcpy(xcalloc(count, size), array, count * size);
}

/* Adds up the first of the groups in `members`. */
static void tally_group(struct tally *tally, const struct member *members, size_t count, struct group *group)
{
    const struct profile *profile = tally->profile;
    struct thread_reader reader = {.profile = profile};
    size_t size = 0;
    tally_clear(tally);
    for (; size < count && members[size].group == members[0].group; size++)
        if (thread_reader_open(&reader, members[size].thread))
            tally_add(tally, &reader);
    thread_reader_free(&reader);
    tally_finish(tally);

    group->thread = &profile->threads[members[0].thread];
    group->process = &profile->processes[group->thread->process];
    group->thread_count = size;
    group->totals = tally->totals;
    group->row_count = tally->used_functions.count;
    for (size_t i = 0; i < group->row_count; i++) {
        uint32_t function = tally->used_functions.indexes[i];
        group->rows[i] = (struct group_row){function, tally->functions[function].costs};
    }
}

void profile_each_group(const struct profile *profile, enum group_kind kind, group_visitor *visit,
                        void *context)
{
    size_t count;
    struct member *members = list_members(profile, kind, &count);
    struct path *paths = copy_of(profile->paths, profile->path_count, sizeof *paths);
    struct function *functions = copy_of(profile->functions, profile->function_count, sizeof *functions);
    struct tally *tally = tally_new(profile, paths, functions);
    struct group group = {.rows = xcalloc(profile->function_count, sizeof *group.rows)};
    for (size_t first = 0; first < count; first += group.thread_count) {
        tally_group(tally, members + first, count - first, &group);
        if (!visit(context, &group))
            break;
    }
    free(group.rows);
    tally_free(tally);
    free(functions);
    free(paths);
    free(members);
}

struct balancing {
    const struct profile *profile;
    unsigned event;
    struct balance *balance;
    uint32_t *processes; /* the first of each group so far */
    size_t *groups_seen; /* by function: how many groups are in its spreads */
};

/* `mean` holds the sum until spread_finish(). */
static void spread_add(struct spread *spread, uint64_t value, uint32_t process, size_t values_before)
{
    if (!values_before || value < spread->min) {
        spread->min = value;
        spread->min_process = process;
    }
    if (!values_before || value > spread->max) {
        spread->max = value;
        spread->max_process = process;
    }
    spread->mean += (double)value;
}

static void spread_finish(struct spread *spread, size_t count)
{
    spread->mean /= (double)count;
    spread->imbalance = spread->max > spread->min ? (double)spread->max / spread->mean - 1 : 0;
}

static void add_function(struct balancing *balancing, uint32_t index, size_t group, const struct costs *costs)
{
    struct function_spread *function = &balancing->balance->functions[index];
    uint32_t process = balancing->processes[group];
    spread_add(&function->calls, costs ? costs->calls : 0, process, group);
    spread_add(&function->self, costs ? costs->self[balancing->event] : 0, process, group);
    spread_add(&function->total, costs ? costs->total[balancing->event] : 0, process, group);
    balancing->groups_seen[index] = group + 1;
}

/* One zero stands for all the groups before `group` that did not run the function. */
static void add_absence(struct balancing *balancing, uint32_t function, size_t group)
{
    if (balancing->groups_seen[function] < group)
        add_function(balancing, function, balancing->groups_seen[function], NULL);
}

static bool balance_group(void *context, const struct group *group)
{
    struct balancing *balancing = context;
    if (!event_set_has(group->totals.counted, balancing->event))
        return true;
    size_t number = balancing->balance->group_count++;
    balancing->processes[number] = group->thread->process;
    spread_add(&balancing->balance->all, group->totals.all[balancing->event], group->thread->process, number);
    for (size_t i = 0; i < group->row_count; i++) {
        add_absence(balancing, group->rows[i].function, number);
        add_function(balancing, group->rows[i].function, number, &group->rows[i].costs);
    }
    return true;
}

struct balance *balance_compute(const struct profile *profile, enum group_kind kind, unsigned event)
{
    struct balance *balance = xcalloc(1, sizeof *balance);
    balance->functions = xcalloc(profile->function_count, sizeof *balance->functions);
    struct balancing balancing = {profile, event, balance, xcalloc(profile->thread_count, sizeof(uint32_t)),
                                  xcalloc(profile->function_count, sizeof(size_t))};
    profile_each_group(profile, kind, balance_group, &balancing);

    size_t count = balance->group_count;
    for (uint32_t i = 0; count && i < profile->function_count; i++) {
        add_absence(&balancing, i, count);
        spread_finish(&balance->functions[i].calls, count);
        spread_finish(&balance->functions[i].self, count);
        spread_finish(&balance->functions[i].total, count);
    }
    if (count)
        spread_finish(&balance->all, count);
    free(balancing.processes);
    free(balancing.groups_seen);
    return balance;
}

void balance_free(struct balance *balance)
{
    if (balance)
        free(balance->functions);
    free(balance);
}
