#include "analysis/timeline/inside.h"
#include "analysis/profile/excerpt.h"
#include "analysis/timeline/charges.h"
#include "base/arrays.h"
#include <math.h>

struct inner_path {
    uint32_t path;
    double cost, blocked;
    UT_hash_handle hh;
};

struct watched_call {
    struct inside *inside;
    struct inner_path *paths;
    double preempted;
};

struct watched_thread {
    struct watched_call *calls;
    size_t count;
    struct time_range quiet; /* is in none of them, so most charges need no search */
};

static bool is_watched(void *threads, uint32_t thread)
{
    return ((struct watched_thread *)threads)[thread].count;
}

static struct inner_path *inner_path(struct inner_path **paths, uint32_t path)
{
    struct inner_path *found;
    HASH_FIND(hh, *paths, &path, sizeof path, found);
    if (!found) {
        found = xcalloc(1, sizeof *found);
        found->path = path;
        HASH_ADD(hh, *paths, path, sizeof path, found);
    }
    return found;
}

static void add_charge(void *threads, const struct charge *charge)
{
    struct watched_thread *thread = &((struct watched_thread *)threads)[charge->thread];
    struct time_range time = {charge->time.start, charge->time.end + !range_length(charge->time)};
    if (time.start >= thread->quiet.start && time.end <= thread->quiet.end)
        return;
    thread->quiet = (struct time_range){0, UINT64_MAX};
    for (struct watched_call *watched = thread->calls; watched < END_OF(thread->calls, thread->count);
         watched++) {
        struct time_range call = {watched->inside->call.start, watched->inside->call.end};
        thread->quiet =
            range_within(thread->quiet, call.end <= time.start ? (struct time_range){call.end, UINT64_MAX}
                                                               : (struct time_range){0, call.start});
        double share = (double)range_length(range_within(call, time)) / (double)range_length(time);
        if (!share)
            continue;
        struct inner_path *path = inner_path(&watched->paths, charge->path);
        path->cost += (charge->costs[watched->inside->event] -
                       (watched->inside->event == EVENT_WALL ? charge->preempted : 0)) *
                      share;
        path->blocked += charge->blocked * share;
        watched->preempted += charge->preempted * share;
    }
}

static int by_blocked(const struct inner_path *a, const struct inner_path *b)
{
    return a->blocked != b->blocked ? ORDER(b->blocked, a->blocked) : ORDER(a->path, b->path);
}

static void find_waits(struct watched_call *watched)
{
    struct inside *inside = watched->inside;
    HASH_SORT(watched->paths, by_blocked);
    inside->preempted = whole_cost_of(watched->preempted);
    for (const struct inner_path *path = watched->paths; path && path->blocked >= 1; path = path->hh.next) {
        inside->blocked += whole_cost_of(path->blocked);
        if (inside->wait_count < INSIDE_WAITS)
            inside->waits[inside->wait_count++] =
                (struct inside_part){path->path, whole_cost_of(path->blocked)};
    }
}

static void find_main_path(const struct profile *profile, struct watched_call *watched)
{
    struct inner_path *totals = NULL;
    for (const struct inner_path *self = watched->paths; self; self = self->hh.next)
        for (uint32_t path = self->path; path != NO_INDEX; path = profile->paths[path].parent)
            inner_path(&totals, path)->cost += self->cost;
    double all = inner_path(&totals, ROOT_PATH)->cost;
    const struct inner_path *main = inner_path(&totals, watched->inside->call.path);
    for (const struct inner_path *path = totals; path; path = path->hh.next)
        if (all > 0 && path->cost > all / 2 &&
            profile->paths[path->path].depth > profile->paths[main->path].depth)
            main = path;
    /* The call's own cost is exact, and its parts are estimates. */
    struct inside *inside = watched->inside;
    double share = main->path != inside->call.path ? fmin(main->cost / all, 1) : 1;
    double cost = (double)inside->call.cost - (inside->event == EVENT_WALL ? watched->preempted : 0);
    inside->main = (struct inside_part){main->path, whole_cost_of(share * cost)};
    FREE_HASH(totals);
}

void insides_find(const struct profile *profile, struct inside *insides, size_t count)
{
    struct watched_thread *threads = xcalloc(profile->thread_count, sizeof *threads);
    for (size_t i = 0; i < count; i++) {
        struct watched_thread *thread = &threads[insides[i].call.thread];
        APPEND(thread->calls, thread->count)->inside = &insides[i];
    }
    if (count)
        charges_walk(profile, &(struct charge_visitor){
                                  .context = threads, .wants_thread = is_watched, .charge = add_charge});
    for (struct watched_thread *thread = threads; thread < END_OF(threads, profile->thread_count); thread++) {
        for (size_t i = 0; i < thread->count; i++) {
            find_waits(&thread->calls[i]);
            find_main_path(profile, &thread->calls[i]);
            FREE_HASH(thread->calls[i].paths);
        }
        free(thread->calls);
    }
    free(threads);
}
