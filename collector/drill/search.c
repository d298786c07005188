#include "drill/search.h"

#include "base/memory.h"
#include "common/module_names.h"
#include <math.h>
#include <string.h>

enum {
    SPARSER = 4, /* N grows by this much each round ... */
    SPARSEST = 4096,
    SHORT_CALL_NS = 1000, /* measuring each call of a shorter function slows the program severalfold */
    SURE_ERRORS = 2,      /* standard errors by which a lead must hold */
};

static const double LEAST_CULPRIT_SHARE = 0.10;
static const double LEAST_LEAD = 1.25;      /* of the culprit over the next suspect */
static const double SUSPECT_FRACTION = 0.2; /* of the leader's share: below it, a path cannot catch up */
static const double MOST = 2.0 / 3;
static const double CALLS_TOLERANCE = 0.05;

static const struct function *function_of(const struct profile *profile, uint32_t path)
{
    return &profile->functions[profile->paths[path].function];
}

/* To name a function that was only sampled is enough to hook it. */
static bool has_boundaries(const struct function *function)
{
    if (function->flags & (FUNCTION_UNNAMED | FUNCTION_PSEUDO | FUNCTION_DECLINED))
        return false;
    return function->flags & (FUNCTION_HOOKED | FUNCTION_LIBRARY) || !module_is_runtime(function->module);
}

/* The time in these calls is the time of another thread of the run, where the cause is to be found. */
static bool waits_for_others(const struct profile *profile, unsigned event, const struct function *function)
{
    static const char *const joins[] = {
        "pthread_join",
        "pthread_timedjoin_np",
        "pthread_clockjoin_np",
        "thrd_join",
        "wait",
        "wait3",
        "wait4",
        "waitid",
        "waitpid",
        "system",
        "pclose",
    };
    if (event != EVENT_WALL || profile->thread_count < 2 || !(function->flags & FUNCTION_LIBRARY))
        return false;
    for (size_t i = 0; i < COUNT_OF(joins); i++)
        if (strcmp(function->name, joins[i]) == 0)
            return true;
    return false;
}

/* Idle threads swamp the wall time of a busy program, and cpu misses what a waiting one waits for. */
static const char *choose_event(const struct profile *profile)
{
    uint64_t start = UINT64_MAX, end = 0;
    for (size_t i = 0; i < profile->thread_count; i++) {
        start = profile->threads[i].start < start ? profile->threads[i].start : start;
        end = profile->threads[i].end > end ? profile->threads[i].end : end;
    }
    uint64_t runnable = profile->totals.all[EVENT_CPU] + profile->totals.preempted;
    return end > start && runnable < (end - start) / 2 && profile->totals.blocked > 0 ? "wall" : "cpu";
}

static void offer(struct round *round, struct suspect suspect)
{
    unsigned place = round->suspect_count < MAX_SUSPECTS ? round->suspect_count++ : MAX_SUSPECTS;
    for (; place > 0 && round->suspects[place - 1].cost < suspect.cost; place--)
        if (place < MAX_SUSPECTS)
            round->suspects[place] = round->suspects[place - 1];
    if (place < MAX_SUSPECTS)
        round->suspects[place] = suspect;
}

static bool names_hold(const struct watched_names *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(names->all[i], name) == 0)
            return true;
    return false;
}

/* What samples found inside the runtime, such as in memcpy, is the doing of the program's nearest function.
 */
static uint32_t answerable_path(const struct profile *profile, uint32_t path)
{
    for (uint32_t above = path; above != ROOT_PATH; above = profile->paths[above].parent) {
        const struct function *function = function_of(profile, above);
        if (function->flags & FUNCTION_PSEUDO)
            break;
        if (function->flags & (FUNCTION_HOOKED | FUNCTION_LIBRARY) || !module_is_runtime(function->module))
            return above;
    }
    return path;
}

static void find_suspects(struct round *round, const struct watched_names *watched)
{
    const struct profile *profile = round->profile;
    round->cost = profile->totals.unplaced[round->event];
    struct suspect *all = xcalloc(profile->path_count, sizeof *all);
    for (uint32_t path = ROOT_PATH + 1; path < profile->path_count; path++) {
        const struct costs *costs = &profile->paths[path].costs;
        if (waits_for_others(profile, round->event, function_of(profile, path)))
            continue;
        struct suspect *answerable = &all[answerable_path(profile, path)];
        round->cost += costs->self[round->event];
        answerable->cost += costs->self[round->event];
        answerable->error = hypot(answerable->error, (double)costs->error[round->event]);
    }
    for (uint32_t path = ROOT_PATH + 1; path < profile->path_count; path++) {
        all[path].path = path;
        if (all[path].cost && !(function_of(profile, path)->flags & FUNCTION_PSEUDO))
            offer(round, all[path]);
    }
    free(all);
    for (unsigned i = 0; i < round->suspect_count; i++) {
        struct suspect *suspect = &round->suspects[i];
        const struct function *function = function_of(profile, suspect->path);
        suspect->share = (double)suspect->cost / (double)round->cost;
        suspect->error /= (double)round->cost;
        bool was_asked_for = names_hold(watched, function->name);
        bool is_measured = costs_count_calls(function, &profile->paths[suspect->path].costs);
        suspect->is_watched =
            is_measured && has_boundaries(function) && (profile->every == 1 || was_asked_for);
        suspect->cannot_be_watched = !has_boundaries(function) || (was_asked_for && !is_measured);
        suspect->is_exact = suspect->is_watched &&
                            (profile->every == 1 || (function->flags & (FUNCTION_EXACT | FUNCTION_LIBRARY)));
    }
}

static bool have_same_leader(const struct round *a, const struct round *b)
{
    uint32_t left = a->suspects[0].path, right = b->suspects[0].path;
    while (left != ROOT_PATH && right != ROOT_PATH) {
        const struct function *x = function_of(a->profile, left), *y = function_of(b->profile, right);
        if (strcmp(x->name, y->name) != 0 || strcmp(x->module, y->module) != 0 ||
            strcmp(x->file, y->file) != 0)
            return false;
        left = a->profile->paths[left].parent;
        right = b->profile->paths[right].parent;
    }
    return left == right;
}

unsigned search_rounds_led(const struct drill_search *search)
{
    unsigned count = 0;
    for (unsigned i = 0; i < search->round_count; i++)
        count += have_same_leader(&search->rounds[i], search_last_round(search));
    return count;
}

/* Whether the leader stands out, with `doubt` standard errors held against it (or for it, if negative). */
static bool stands_out(const struct round *round, int doubt)
{
    const struct suspect *first = &round->suspects[0], *second = &round->suspects[1];
    double lead = first->share - doubt * first->error;
    return lead >= LEAST_CULPRIT_SHARE &&
           (round->suspect_count < 2 || lead >= LEAST_LEAD * (second->share + doubt * second->error));
}

static bool is_as_exact_as_can_be(const struct round *round)
{
    const struct suspect *leader = &round->suspects[0];
    return leader->is_watched || leader->cannot_be_watched;
}

/* The last round must be sure, and those just before it must not contradict it. */
static enum verdict judge(const struct drill_search *search)
{
    unsigned agreeing = search->varies ? 3 : 2;
    if (search->round_count < agreeing)
        return VERDICT_OPEN;
    const struct round *last = search_last_round(search);
    bool is_culprit = stands_out(last, SURE_ERRORS) && is_as_exact_as_can_be(last);
    bool is_spread = !stands_out(last, -SURE_ERRORS);
    for (unsigned back = 1; back < agreeing; back++) {
        is_culprit =
            is_culprit && have_same_leader(last, last - back) && stands_out(last - back, -SURE_ERRORS);
        is_spread = is_spread && !stands_out(last - back, SURE_ERRORS);
    }
    return is_culprit ? VERDICT_CULPRIT : is_spread ? VERDICT_SPREAD : VERDICT_OPEN;
}

/* Later rounds may hook functions that the first did not, so only calls that it would have seen count. */
static double comparable_calls(const struct profile *profile, const struct profile *first)
{
    bool had_hooks = false;
    double calls = 0;
    for (size_t i = 0; i < first->function_count; i++)
        had_hooks |= first->functions[i].flags & FUNCTION_HOOKED;
    for (size_t i = 0; i < profile->function_count; i++)
        if (had_hooks || !(profile->functions[i].flags & FUNCTION_HOOKED))
            calls += (double)profile->functions[i].costs.calls;
    return calls;
}

static bool differ(const struct round *a, const struct round *b)
{
    double x = comparable_calls(a->profile, a->profile), y = comparable_calls(b->profile, a->profile);
    return a->status != b->status || fabs(x - y) > CALLS_TOLERANCE * fmax(x, y);
}

static bool explain_no_cost(const struct profile *profile, const char *event, bool is_counted)
{
    for (size_t i = 0; i < profile->notice_count; i++)
        if (profile->notices[i].level != NOTICE_INFO)
            notice("%s", profile->notices[i].text);
    if (!profile->thread_count)
        return fail("nothing was recorded, so there is nothing to drill into; see 'pmcb doctor PROGRAM'");
    return is_counted
               ? fail("no function had any %s; choose another --event, or give the command more work", event)
               : fail("%s could not be counted here; 'pmcb list' shows the events that can", event);
}

bool search_add_round(struct drill_search *search, struct profile *profile, int status)
{
    if (!search->event)
        search->event = choose_event(profile);
    int event = profile_find_event(profile, search->event);
    bool is_counted = event >= 0 && event_set_has(profile->totals.counted, (unsigned)event);
    struct round round = {.profile = profile, .status = status, .event = (unsigned)event};
    if (is_counted)
        find_suspects(&round, &search->watched);
    if (!round.suspect_count) {
        explain_no_cost(profile, search->event, is_counted);
        profile_free(profile);
        return false;
    }
    search->rounds[search->round_count++] = round;
    search->varies |= differ(&search->rounds[0], &round);
    search->verdict = judge(search);
    return true;
}

static bool has_open_bracket(const char *name)
{
    int depth = 0;
    for (; *name; name++)
        depth += (*name == '<' || *name == '(') - (depth > 0 && (*name == '>' || *name == ')'));
    return depth > 0;
}

/* A glob that matches just this name, as an item of a list (list_next()). */
static char *glob_for(const char *name)
{
    const char *special = has_open_bracket(name) ? "\\*?[,<>()" : "\\*?[,";
    char *glob = xmalloc(2 * strlen(name) + 1), *end = glob;
    for (; *name; name++) {
        if (strchr(special, *name))
            *end++ = '\\';
        *end++ = *name;
    }
    *end = '\0';
    return glob;
}

/* Short calls are measured one by one only for a suspect that could be the culprit or its rival. */
static bool is_worth_watching(const struct round *round, const struct suspect *suspect)
{
    const struct function *function = function_of(round->profile, suspect->path);
    double most = suspect->share + SURE_ERRORS * suspect->error;
    bool is_short =
        !function->costs.calls || function->costs.total[EVENT_WALL] < function->costs.calls * SHORT_CALL_NS;
    return has_boundaries(function) && most >= SUSPECT_FRACTION * round->suspects[0].share &&
           (!is_short || most >= LEAST_CULPRIT_SHARE);
}

static void add_suspects(struct watched_names *names, const struct round *round, unsigned most)
{
    for (unsigned i = 0; i < round->suspect_count && i < most; i++) {
        const struct suspect *suspect = &round->suspects[i];
        const struct function *function = function_of(round->profile, suspect->path);
        if (is_worth_watching(round, suspect) && !names_hold(names, function->name))
            *APPEND(names->all, names->count) = function->name;
    }
}

struct round_plan search_plan(struct drill_search *search)
{
    const struct round *last = search_last_round(search);
    struct watched_names names = {0};
    add_suspects(&names, last, MAX_SUSPECTS);
    for (const struct round *earlier = search->rounds; earlier < last; earlier++)
        add_suspects(&names, earlier, 1);

    char *exact = xstrdup("");
    for (size_t i = 0; i < names.count; i++) {
        char *glob = glob_for(names.all[i]), *longer = xasprintf("%s%s%s", exact, i ? "," : "", glob);
        free(glob);
        free(exact);
        exact = longer;
    }
    /* With nothing to measure exactly, sampling is all that we have. */
    uint32_t every = last->profile->every;
    if (names.count && every * SPARSER <= SPARSEST)
        every *= SPARSER;
    free(search->watched.all);
    search->watched = names;
    return (struct round_plan){xasprintf("%u", every), exact};
}

struct distributions *search_culprit_calls(const struct drill_search *search)
{
    const struct round *round = search_last_round(search);
    if (!round->suspects[0].is_watched)
        return NULL;
    return distributions_compute_path(round->profile, round->suspects[0].path);
}

uint32_t round_common_path(const struct round *round)
{
    const struct path *paths = round->profile->paths;
    uint32_t deepest = ROOT_PATH;
    for (uint32_t path = ROOT_PATH + 1; path < round->profile->path_count; path++) {
        const struct function *function = function_of(round->profile, path);
        if (paths[path].depth > paths[deepest].depth && !(function->flags & FUNCTION_PSEUDO) &&
            !waits_for_others(round->profile, round->event, function) &&
            (double)paths[path].costs.total[round->event] >= MOST * (double)round->cost)
            deepest = path;
    }
    return deepest;
}

uint32_t round_costliest_function(const struct round *round)
{
    const struct function *functions = round->profile->functions;
    uint32_t costliest = round->profile->paths[round->suspects[0].path].function;
    for (uint32_t i = 0; i < round->profile->function_count; i++)
        if (functions[i].costs.self[round->event] > functions[costliest].costs.self[round->event] &&
            !waits_for_others(round->profile, round->event, &functions[i]))
            costliest = i;
    return costliest;
}

void search_free(struct drill_search *search)
{
    for (unsigned i = 0; i < search->round_count; i++)
        profile_free(search->rounds[i].profile);
    free(search->watched.all);
}
