/* The call tree, as columns. A browser cannot show millions of paths, so the least costly are left out. */
#include "base/memory.h"
#include "views/html/sources.h"

enum { MAX_PAGE_PATHS = 100000 };

/* Its greatest share of any event. A caller's is never less than its callee's. */
static double importance(const struct profile *profile, const struct path *path)
{
    const struct costs *all = &profile->paths[ROOT_PATH].costs;
    double greatest = 0;
    for (unsigned e = 0; e < profile->event_count; e++) {
        double share = all->total[e] ? (double)path->costs.total[e] / (double)all->total[e] : 0;
        greatest = share > greatest ? share : greatest;
    }
    return greatest;
}

static int compare_descending(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a < b) - (a > b);
}

static double importance_to_exceed(const struct profile *profile)
{
    if (profile->path_count <= MAX_PAGE_PATHS)
        return -1;
    double *all = xcalloc(profile->path_count, sizeof *all);
    for (size_t p = 0; p < profile->path_count; p++)
        all[p] = importance(profile, &profile->paths[p]);
    qsort(all, profile->path_count, sizeof *all, compare_descending);
    double threshold = all[MAX_PAGE_PATHS];
    free(all);
    return threshold;
}

void html_choose_paths(struct sources *sources)
{
    const struct profile *profile = sources->profile;
    double threshold = importance_to_exceed(profile);
    uint32_t kept = 0;
    sources->page_paths = xcalloc(profile->path_count, sizeof *sources->page_paths);
    for (size_t p = 0; p < profile->path_count; p++) {
        const struct path *path = &profile->paths[p];
        bool keep = p == ROOT_PATH ||
                    (sources->page_paths[path->parent] != NO_INDEX && importance(profile, path) > threshold);
        sources->page_paths[p] = keep ? kept++ : NO_INDEX;
    }
    sources->paths_left_out = profile->path_count - kept;
}

void html_write_path(const struct sources *sources, struct json *json, const char *key, uint32_t path)
{
    if (path == NO_INDEX)
        json_int(json, key, -1);
    else if (sources->page_paths[path] == NO_INDEX)
        json_int(json, key, -2 - (int64_t)sources->profile->paths[path].function);
    else
        json_uint(json, key, sources->page_paths[path]);
}

enum path_column { PATH_PARENT, PATH_FUNCTION, PATH_CALLS, PATH_SELF, PATH_TOTAL };

static void write_column(const struct sources *sources, struct json *json, const char *key,
                         enum path_column column, unsigned event)
{
    json_begin_array(json, key);
    for (size_t p = 0; p < sources->profile->path_count; p++) {
        const struct path *path = &sources->profile->paths[p];
        if (sources->page_paths[p] == NO_INDEX)
            continue;
        if (column == PATH_PARENT)
            html_write_path(sources, json, NULL, p == ROOT_PATH ? NO_INDEX : path->parent);
        else if (column == PATH_FUNCTION)
            json_int(json, NULL, p == ROOT_PATH ? -1 : (int64_t)path->function);
        else if (column == PATH_CALLS)
            html_write_count(json, NULL,
                             p != ROOT_PATH && costs_count_calls(&sources->profile->functions[path->function],
                                                                 &path->costs),
                             path->costs.calls);
        else
            html_write_count(json, NULL, event_set_has(path->costs.counted, event),
                             (column == PATH_SELF ? path->costs.self : path->costs.total)[event]);
    }
    json_end_array(json);
}

static void write_cost_columns(const struct sources *sources, struct json *json, const char *key,
                               enum path_column column)
{
    json_begin_array(json, key);
    for (unsigned e = 0; e < sources->profile->event_count; e++)
        write_column(sources, json, NULL, column, e);
    json_end_array(json);
}

void html_write_paths(const struct sources *sources, struct json *json)
{
    json_begin_object(json, "paths");
    json_uint(json, "leftOut", sources->paths_left_out);
    write_column(sources, json, "parent", PATH_PARENT, 0);
    write_column(sources, json, "function", PATH_FUNCTION, 0);
    write_column(sources, json, "calls", PATH_CALLS, 0);
    write_cost_columns(sources, json, "self", PATH_SELF);
    write_cost_columns(sources, json, "total", PATH_TOTAL);
    json_end_object(json);
}
