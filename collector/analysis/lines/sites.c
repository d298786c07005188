#include "analysis/lines/sites.h"
#include "analysis/profile/thread_reader.h"

/* Past this, costs stay on their path with no line. */
enum { MAX_SITES = 1 << 22 };

/* The address of samples that fell at no known place in their function. */
#define SOMEWHERE UINT64_MAX

struct site_entry {
    struct site_key {
        uint32_t parent, path;
        uint64_t address;
        const struct source_place *place;
    } key;
    uint32_t index;
    UT_hash_handle hh;
};

/* As stored. `events[EVENT_WALL]` is the time that it was preempted. */
struct site_weight {
    uint64_t blocked;
    double events[];
};

struct site_builder {
    const struct profile *profile;
    struct sites sites;
    struct site_entry *entries;
    uint32_t *plain_sites; /* by path: the site with no address on the way to it, or 0 */
    char *weights;         /* by site */
    size_t weight_size;
};

static struct site_weight *weight_of(const struct site_builder *builder, size_t site)
{
    return (struct site_weight *)(builder->weights + site * builder->weight_size);
}

static uint32_t find_site(struct site_builder *builder, struct site_key key, unsigned inlined_depth)
{
    struct site_entry *entry;
    HASH_FIND(hh, builder->entries, &key, sizeof key, entry);
    if (entry)
        return entry->index;
    struct sites *sites = &builder->sites;
    *(entry = xmalloc(sizeof *entry)) = (struct site_entry){.key = key, .index = (uint32_t)sites->count};
    HASH_ADD(hh, builder->entries, key, sizeof key, entry);
    builder->weights = grow_for_append(builder->weights, sites->count, builder->weight_size);
    *APPEND(sites->each, sites->count) =
        (struct code_site){key.parent, key.path, key.address, key.place, .inlined_depth = inlined_depth};
    return entry->index;
}

// NOLINTNEXTLINE(misc-no-recursion): at most PROFILE_MAX_DEPTH deep
static uint32_t plain_site(struct site_builder *builder, uint32_t path)
{
    if (path != ROOT_PATH && !builder->plain_sites[path]) {
        uint32_t parent = plain_site(builder, builder->profile->paths[path].parent);
        builder->plain_sites[path] = find_site(builder, (struct site_key){parent, path, 0, NULL}, 0);
    }
    return builder->plain_sites[path];
}

/* A node's frames are the last on its path. The first of them may be its parent's last, as in recursion. */
static uint32_t site_of_node(struct site_builder *builder, const struct thread_reader *reader,
                             const struct stored_node *row, uint32_t parent)
{
    const struct profile *profile = builder->profile;
    const struct thread_node *node = &reader->nodes[reader->node_count - 1];
    if (reader->node_count > reader->rows.count) /* in the kernel, which has no lines */
        return plain_site(builder, node->draft->index);
    struct node_frame frames[MAX_INLINED_DEPTH];
    uint32_t paths[MAX_INLINED_DEPTH], above = node->draft->index;
    unsigned count = thread_node_frames(reader, node, frames);
    for (unsigned i = 0; i < count; above = profile->paths[paths[i++] = above].parent)
        if (builder->sites.count >= MAX_SITES || above == ROOT_PATH ||
            profile->paths[above].function !=
                path_set_function_index(profile->source->path_set, frames[i].function))
            return plain_site(builder, node->draft->index);

    if (parent && builder->sites.each[parent].path != above)
        parent = builder->sites.each[parent].parent;
    if (builder->sites.each[parent].path != above)
        parent = plain_site(builder, above);
    while (count-- > 0) {
        struct site_key key = {parent, paths[count], node->is_located ? row->key : 0, frames[count].place};
        parent = find_site(builder, key, frames[count].inlined_depth);
    }
    return parent;
}

/* A part weighs in at the place in the measured function that led to it, which may be unknown. */
static uint32_t site_of_part(struct site_builder *builder, const struct thread_node *node,
                             struct stored_node *row, const uint32_t *sites)
{
    struct site_weight *whole = weight_of(builder, sites[node->measured]);
    row->calls = 0;
    row->blocked = row->blocked < whole->blocked ? row->blocked : whole->blocked;
    whole->blocked -= row->blocked;
    if (node->bearer != node->measured)
        return sites[node->bearer];
    const struct code_site *site = &builder->sites.each[sites[node->measured]];
    return find_site(builder, (struct site_key){site->parent, site->path, SOMEWHERE, NULL}, 0);
}

static void add_thread(struct site_builder *builder, struct thread_reader *reader)
{
    uint32_t *sites = NULL; /* by node */
    size_t count = 0;
    struct stored_node row;
    for (const struct thread_node *node; (node = thread_reader_next(reader, &row));) {
        uint32_t *site = APPEND(sites, count);
        if (!node->draft->used || node->draft->index == ROOT_PATH)
            continue;
        bool is_borne = row.kind == NODE_PART && node->draft == reader->nodes[node->bearer].draft;
        if (!is_borne || node->bearer == count - 1)
            *site = site_of_node(builder, reader, &row, sites[row.parent]);
        if (is_borne)
            *site = site_of_part(builder, node, &row, sites);
        if (!builder->profile->paths[node->draft->index].costs.calls_unknown)
            builder->sites.each[*site].calls += row.calls;
        struct site_weight *weight = weight_of(builder, *site);
        weight->blocked += row.blocked;
        weight->events[EVENT_WALL] += (double)row.preempted;
        weight->events[EVENT_CPU] += (double)row.sum[0];
        for (unsigned i = 0; i < reader->stored.event_count; i++)
            if (reader->events[i].event > EVENT_CPU)
                weight->events[reader->events[i].event] += (double)row.sum[1 + i] * reader->events[i].scale;
    }
    free(sites);
}

/* What is left of one path's cost, and of the weight of its sites. */
struct sharing {
    uint64_t cost;
    double weight;
    bool is_by_address; /* some site with an address has weight, so those without have none */
    bool is_by_cpu;     /* where a thread was preempted is chance, so that time follows its CPU time */
    uint32_t last;      /* takes what rounding leaves */
};

static double weight_in(const struct site_builder *builder, const struct sharing *sharing, size_t site,
                        unsigned event)
{
    double weight = weight_of(builder, site)->events[sharing->is_by_cpu ? EVENT_CPU : event];
    return weight > 0 && (builder->sites.each[site].address || !sharing->is_by_address) ? weight : 0;
}

static void weigh_paths(struct site_builder *builder, struct sharing *sharings, unsigned event)
{
    const struct sites *sites = &builder->sites;
    for (size_t i = 1; i < sites->count; i++) {
        struct sharing *sharing = &sharings[sites->each[i].path];
        const double *weights = weight_of(builder, i)->events;
        sharing->is_by_cpu |= sites->each[i].address && event == EVENT_WALL && weights[EVENT_CPU] > 0;
        sharing->is_by_address |= sharing->is_by_cpu || (sites->each[i].address && weights[event] > 0);
    }
    for (uint32_t i = 1; i < sites->count; i++) {
        struct sharing *sharing = &sharings[sites->each[i].path];
        double weight = weight_in(builder, sharing, i, event);
        sharing->weight += weight;
        sharing->last = weight > 0 || !sharing->last ? i : sharing->last;
    }
}

/* For wall time, this shares the time preempted. */
static void share_event(struct site_builder *builder, unsigned event)
{
    const struct profile *profile = builder->profile;
    struct sharing *sharings = xcalloc(profile->path_count, sizeof *sharings);
    for (size_t i = 1; i < profile->path_count; i++)
        sharings[i].cost =
            event == EVENT_WALL ? profile->paths[i].costs.preempted : profile->paths[i].costs.self[event];
    weigh_paths(builder, sharings, event);
    for (size_t i = 1; i < builder->sites.count; i++) {
        struct code_site *site = &builder->sites.each[i];
        struct sharing *sharing = &sharings[site->path];
        double weight = weight_in(builder, sharing, i, event);
        uint64_t share = weight > 0 ? whole_cost_of((double)sharing->cost * weight / sharing->weight) : 0;
        site->self[event] = i == sharing->last || share > sharing->cost ? sharing->cost : share;
        sharing->cost -= site->self[event];
        sharing->weight -= weight;
    }
    free(sharings);
}

static void settle_costs(struct site_builder *builder)
{
    struct sites *sites = &builder->sites;
    unsigned events = builder->profile->event_count;
    sites->values = xcalloc(sites->count * 2 * events, sizeof *sites->values);
    for (size_t i = 0; i < sites->count; i++) {
        sites->each[i].self = sites->values + i * 2 * events;
        sites->each[i].total = sites->each[i].self + events;
    }
    for (unsigned event = 0; event < events; event++)
        share_event(builder, event);
    for (size_t i = sites->count; i-- > 1;) {
        struct code_site *site = &sites->each[i];
        site->address = site->address == SOMEWHERE ? 0 : site->address;
        site->self[EVENT_WALL] += site->self[EVENT_CPU] + weight_of(builder, i)->blocked;
        for (unsigned event = 0; event < events; event++) {
            site->total[event] += site->self[event];
            sites->each[site->parent].total[event] += site->total[event];
        }
    }
}

struct sites sites_read(const struct profile *profile)
{
    struct site_builder builder = {
        .profile = profile,
        .plain_sites = xcalloc(profile->path_count, sizeof(uint32_t)),
        .weight_size = sizeof(struct site_weight) + profile->event_count * sizeof(double),
    };
    find_site(&builder, (struct site_key){NO_INDEX, ROOT_PATH, 0, NULL}, 0);
    struct thread_reader reader = {.profile = profile};
    for (uint32_t i = 0; i < profile->thread_count; i++)
        if (thread_reader_open(&reader, i))
            add_thread(&builder, &reader);
    thread_reader_free(&reader);
    FREE_HASH(builder.entries);
    settle_costs(&builder);
    free(builder.plain_sites);
    free(builder.weights);
    return builder.sites;
}

void sites_free(struct sites *sites)
{
    free(sites->each);
    free(sites->values);
}
