#include "analysis/lines/annotation.h"
#include "analysis/profile/path_set.h"
#include "base/arrays.h"

/* A site of the function, or a call made from one. */
struct spot_part {
    struct annotated_spot spot;
    bool is_elsewhere; /* than in the function's own file */
    uint32_t callee;   /* or NO_INDEX */
};

static struct spot_part part_at(const struct annotation *annotation, const struct code_site *site,
                                enum annotation_unit unit)
{
    struct spot_part part = {.spot.file = "", .callee = NO_INDEX};
    const struct source_place *place = site->place;
    for (unsigned i = 0; i < site->inlined_depth; i++)
        place = place->caller;
    if (unit == ANNOTATE_ADDRESSES) {
        part.spot.address = site->address;
    } else if (place && place->line) {
        part.spot.file = place->file;
        part.spot.line = place->line;
        part.is_elsewhere =
            strcmp(place->file, annotation->profile->functions[annotation->function].file) != 0;
    }
    return part;
}

static int compare_spots(const struct spot_part *a, const struct spot_part *b)
{
    int order = ORDER(a->is_elsewhere, b->is_elsewhere);
    order = order ? order : strcmp(a->spot.file, b->spot.file);
    order = order ? order : ORDER(a->spot.line, b->spot.line);
    return order ? order : ORDER(a->spot.address, b->spot.address);
}

static int compare_parts(const void *left, const void *right)
{
    const struct spot_part *a = left, *b = right;
    return compare_spots(a, b) ?: ORDER(a->callee, b->callee);
}

static int compare_callees(const void *left, const void *right)
{
    const struct annotated_callee *a = left, *b = right;
    return ORDER(b->total, a->total) ?: ORDER(a->function, b->function);
}

/* In recursion, a spot's total is already part of that of the same spot further up. */
static bool is_outermost(const struct annotation *annotation, const struct sites *sites,
                         const struct code_site *site, enum annotation_unit unit)
{
    const struct profile *profile = annotation->profile;
    struct spot_part own = part_at(annotation, site, unit);
    while (!profile->paths[site->path].outermost || site_function(profile, site) != annotation->function) {
        site = &sites->each[site->parent];
        struct spot_part outer = part_at(annotation, site, unit);
        if (site_function(profile, site) == annotation->function && compare_spots(&own, &outer) == 0)
            return false;
    }
    return true;
}

static struct spot_part *list_parts(const struct annotation *annotation, const struct sites *sites,
                                    enum annotation_unit unit, size_t *count)
{
    struct spot_part *parts = NULL;
    for (const struct code_site *site = sites->each + 1; site < END_OF(sites->each, sites->count); site++) {
        const struct code_site *caller = &sites->each[site->parent];
        bool is_own = site_function(annotation->profile, site) == annotation->function;
        if (!site->total[annotation->event] ||
            (!is_own && site_function(annotation->profile, caller) != annotation->function))
            continue;
        struct spot_part *part = APPEND(parts, *count);
        *part = part_at(annotation, is_own ? site : caller, unit);
        part->callee = is_own ? NO_INDEX : site_function(annotation->profile, site);
        part->spot.self = is_own ? site->self[annotation->event] : 0;
        if (is_outermost(annotation, sites, is_own ? site : caller, unit))
            part->spot.total = site->total[annotation->event];
    }
    return parts;
}

static void add_part(struct annotated_spot *spot, const struct spot_part *part)
{
    spot->self += part->spot.self;
    if (part->callee == NO_INDEX) {
        spot->total += part->spot.total;
        return;
    }
    if (!spot->callee_count || spot->callees[spot->callee_count - 1].function != part->callee)
        APPEND(spot->callees, spot->callee_count)->function = part->callee;
    spot->callees[spot->callee_count - 1].total += part->spot.total;
}

struct annotation annotation_make(const struct profile *profile, const struct sites *sites, uint32_t function,
                                  unsigned event, enum annotation_unit unit)
{
    struct annotation annotation = {.profile = profile, .function = function, .event = event};
    for (size_t i = 1; i < profile->path_count; i++) {
        const struct path *path = &profile->paths[i];
        annotation.self += path->function == function ? path->costs.self[event] : 0;
        annotation.total += path->function == function && path->outermost ? path->costs.total[event] : 0;
    }
    size_t count = 0;
    struct spot_part *parts = list_parts(&annotation, sites, unit, &count);
    SORT(parts, count, compare_parts);
    for (size_t i = 0; i < count; i++) {
        const struct annotated_spot *spot = &parts[i].spot;
        if (i == 0 || compare_spots(&parts[i - 1], &parts[i]) != 0)
            *APPEND(annotation.spots, annotation.spot_count) =
                (struct annotated_spot){spot->file, spot->line, .address = spot->address};
        add_part(&annotation.spots[annotation.spot_count - 1], &parts[i]);
    }
    free(parts);
    for (size_t i = 0; i < annotation.spot_count; i++)
        SORT(annotation.spots[i].callees, annotation.spots[i].callee_count, compare_callees);
    return annotation;
}

void annotation_free(struct annotation *annotation)
{
    for (size_t i = 0; i < annotation->spot_count; i++)
        free(annotation->spots[i].callees);
    free(annotation->spots);
}

const struct module_identity *profile_module_identity(const struct profile *profile, uint32_t function)
{
    const struct profile_source *source = profile->source;
    for (size_t i = 0; i < name_table_count(source->names); i++) {
        const struct named_function *named = name_table_function(source->names, i);
        if (path_set_function_index(source->path_set, named) == function && *named->module->identity.path)
            return &named->module->identity;
    }
    return NULL;
}
