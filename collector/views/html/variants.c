#include "views/html/variants.h"

#include <string.h>

#include "analysis/selection/selection.h"
#include "base/memory.h"
#include "format/samples.h"
#include "views/html/page.h"

enum { MAX_SLOW_VARIANTS = 3, FEWEST_CALLS = 2 * WORST_CALLS };

struct variant {
    const char *name; /* in the page's address */
    char *label;
    struct selection selection;
};

struct variants {
    const char *file;
    struct variant *all;
    size_t count;
};

/* Its slowest are the worst call, and those of the next four that took twice the median. A name that would be
 * read as a glob cannot be chosen. */
static void offer_slow_calls(struct variants *variants, const struct selection *base, const char *name,
                             const struct distribution *wall)
{
    if (variants->count >= MAX_SLOW_VARIANTS || wall->count < FEWEST_CALLS || strpbrk(name, "*?[,\\") ||
        wall->worst[0].cost <= wall->median)
        return;
    uint64_t least = wall->worst[0].cost;
    for (unsigned i = 1; i < WORST_CALLS && wall->worst[i].cost >= 2 * wall->median; i++)
        least = wall->worst[i].cost;
    struct variant *variant = APPEND(variants->all, variants->count);
    *variant = (struct variant){name, xasprintf("slowest of %s", name), *base};
    variant->selection.has_slower_than = true;
    variant->selection.slower_than = least - 1;
    variant->selection.inside = name;
}

static void find_slow_calls(struct variants *variants, const struct selection *base,
                            const struct sources *sources)
{
    const struct profile *profile = sources->profile;
    struct distribution wall;
    for (uint32_t f = 0; f < profile->function_count; f++)
        if (profile->functions[f].flags & FUNCTION_EXACT &&
            distribution_of_function(sources->distributions, f, EVENT_WALL, &wall))
            offer_slow_calls(variants, base, profile->functions[f].short_name, &wall);
    for (uint32_t r = 0; r < profile->region_count; r++)
        if (distribution_of_region(sources->distributions, r, EVENT_WALL, &wall))
            offer_slow_calls(variants, base, profile->regions[r].name, &wall);
}

static bool has_inlined_code(const struct line_costs *lines)
{
    for (size_t i = 0; i < lines->count; i++)
        if (lines->each[i].inlined)
            return true;
    return false;
}

static struct selection *offer_frames(struct variants *variants, const struct selection *base,
                                      const char *name, const char *label)
{
    struct variant *variant = APPEND(variants->all, variants->count);
    *variant = (struct variant){name, xstrdup(label), *base};
    return &variant->selection;
}

struct variants *variants_find(const struct export_request *request, const struct sources *sources)
{
    struct variants *variants = xcalloc(1, sizeof *variants);
    variants->file = request->path;
    if (!request->selection->has_slower_than)
        find_slow_calls(variants, request->selection, sources);
    if (!request->selection->scope.with_inlined && has_inlined_code(&sources->lines))
        offer_frames(variants, request->selection, "inline", "with inlined")->scope.with_inlined = true;
    unsigned flags = 0;
    for (size_t i = 0; i < request->profile->thread_count; i++)
        flags |= request->profile->threads[i].flags;
    if (!request->selection->scope.with_runtime && flags & THREAD_SAMPLED && flags & THREAD_HAS_HOOKS)
        offer_frames(variants, request->selection, "runtime", "runtime apart")->scope.with_runtime = true;
    if (!request->selection->scope.with_kernel && flags & THREAD_IN_KERNEL)
        offer_frames(variants, request->selection, "kernel", "with the kernel")->scope.with_kernel = true;
    return variants;
}

void variants_free(struct variants *variants)
{
    for (size_t i = 0; i < variants->count; i++)
        free(variants->all[i].label);
    free(variants->all);
    free(variants);
}

void variants_write_list(const struct variants *variants, struct json *json)
{
    json_begin_array(json, "variants");
    for (size_t i = 0; i < variants->count; i++) {
        const struct variant *variant = &variants->all[i];
        json_begin_object(json, NULL);
        json_string(json, "key", variant->selection.inside == variant->name ? "slow" : "frames");
        page_text(json, "name", variant->name);
        page_text(json, "label", variant->label);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_variant(struct profile *profile, size_t number, bool with_times, FILE *out)
{
    struct sources sources = sources_load(profile);
    struct page_part part;
    char id[32];
    snprintf(id, sizeof id, "sums-%zu", number);
    page_part_begin(&part, id);
    html_write_sums(&sources, &part.json);
    page_part_write(&part, out);
    snprintf(id, sizeof id, "times-%zu", number);
    if (with_times)
        html_write_times(&sources, id, out);
    sources_free(&sources);
}

bool variants_write_parts(const struct variants *variants, FILE *out)
{
    for (size_t i = 0; i < variants->count; i++) {
        const struct variant *variant = &variants->all[i];
        struct profile *profile = selection_read(variants->file, &variant->selection);
        if (!profile)
            return false;
        write_variant(profile, i, variant->selection.inside != variant->name, out);
        profile_free(profile);
    }
    return true;
}
