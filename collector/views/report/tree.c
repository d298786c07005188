/* The call tree, from its roots down. */
#include "base/memory.h"
#include "views/report/branches.h"

static const double USUAL_LEAST_SHARE = 0.01;

struct tree_printer {
    const struct report *report;
    bool *wanted;
    double least_cost;
    size_t rows_left, left_out;
    struct branches branches;
    struct cost_table table;
};

/* Threads are named at the roots, and where threads of different names part for good. */
static bool names_threads(const struct profile *profile, const struct path *path)
{
    const struct path *parent = &profile->paths[path->parent];
    if (path->parent == ROOT_PATH)
        return profile->thread_count > 1 &&
               (path->threads.have_one_name || path->threads.count < parent->threads.count);
    size_t in_children = 0;
    for (uint32_t child = parent->first_child; child != NO_INDEX; child = profile->paths[child].next_sibling)
        in_children += profile->paths[child].threads.count;
    return !parent->threads.have_one_name && path->threads.count < parent->threads.count &&
           (in_children <= parent->threads.count || (path->threads.count > 1 && path->threads.have_one_name));
}

static char *label_of(const struct report *report, const struct path *path)
{
    const char *label = report->labels[path->function],
               *name = report->profile->threads[path->threads.first].name;
    if (!path->threads.count || !names_threads(report->profile, path))
        return xstrdup(label);
    if (path->threads.count == 1)
        return xasprintf("%s  [thread %s]", label, name);
    return xasprintf("%s  [%u threads: %s%s]", label, path->threads.count, name,
                     path->threads.have_one_name ? "" : ", ...");
}

static void add_path(struct tree_printer *tree, uint32_t index, unsigned level, size_t place, size_t count)
{
    const struct report *report = tree->report;
    const struct path *path = &report->profile->paths[index];
    char *label =
        report->csv ? path_text(report->profile, index, report->labels, ";") : label_of(report, path);
    char *drawn = branches_draw(&tree->branches, level, place, count, label);
    cost_table_add(&tree->table, path->function, &path->costs, drawn, path->function);
    table_text(tree->table.table, label);
    table_cell(tree->table.table, "%u", path->depth);
    free(drawn);
    free(label);
}

static void add_children(struct tree_printer *tree, uint32_t parent, unsigned parent_level)
{
    const struct report *report = tree->report;
    const struct path *paths = report->profile->paths;
    struct ranked *children = NULL;
    size_t count = 0;
    for (uint32_t child = paths[parent].first_child; child != NO_INDEX; child = paths[child].next_sibling) {
        const struct path *path = &paths[child];
        if (!tree->wanted[child] || (report->depth && path->depth > report->depth))
            continue;
        if ((double)path->costs.total[report->event] < tree->least_cost)
            tree->left_out += path->end - child;
        else
            *APPEND(children, count) = (struct ranked){child, path->function, &path->costs};
    }
    report_sort(report, SORT_TOTAL, children, count);
    unsigned level = parent == ROOT_PATH ? 0 : branches_below(&tree->branches, parent_level, count);
    for (size_t i = 0; i < count && tree->rows_left > 0; i++) {
        tree->rows_left--;
        add_path(tree, children[i].index, level, i, count);
        add_children(tree, children[i].index, level);
    }
    free(children);
}

/* With a filter, the usual threshold is a share of what the filter leaves, so that it shows something. */
static double least_cost(const struct report *report)
{
    const struct profile *profile = report->profile;
    double whole = (double)totals_of_program(&profile->totals, report->event);
    if (report->least_share >= 0)
        return report->least_share * whole;
    if (report->csv)
        return 0;
    double wanted = 0;
    for (uint32_t i = 0; i < profile->function_count; i++)
        if (report_wants_function(report, i))
            wanted += (double)profile->functions[i].costs.total[report->event];
    return USUAL_LEAST_SHARE * (wanted < whole ? wanted : whole);
}

bool tree_print(const struct report *report, FILE *out)
{
    struct tree_printer tree = {
        .report = report,
        .wanted = report_wanted_paths(report),
        .least_cost = least_cost(report),
        .rows_left = report_limit(report, SIZE_MAX),
        .table = cost_table_begin(report, &report->profile->totals, SORT_TOTAL, "path,depth", out),
    };
    branches_begin(&tree.branches, tree.table.table, out);
    add_children(&tree, ROOT_PATH, 0);
    if (cost_table_finish(&tree.table, out))
        cost_table_explain_width(out);
    if (tree.left_out)
        report_remark(report, out, "Left out: %s path%s below %s. --min 0 shows them.",
                      format_exact(tree.left_out).text, plural(tree.left_out),
                      event_format(&report->profile->events[report->event], tree.least_cost).text);
    free(tree.wanted);
    return true;
}
