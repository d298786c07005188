/* The call tree, from its roots down. */
#include "base/memory.h"
#include "views/report/cost_table.h"
#include <string.h>

enum { FIGURES_WIDTH = 56, FEWEST_LEVELS = 6, MOST_LEVELS = 64, NAME_WIDTH = 24, LEVEL_WIDTH = 2 };
static const double USUAL_LEAST_SHARE = 0.01;

/* A chain of only children stays at one level, so that indentation grows only where the tree forks. */
enum branch { BRANCH_MIDDLE, BRANCH_LAST, BRANCH_ONLY, BRANCH_KINDS };

struct tree_printer {
    const struct report *report;
    bool *wanted;
    double least_cost;
    size_t rows_left, left_out;
    unsigned levels;                             /* past this many, indentation starts again from the left */
    enum branch branches[PROFILE_MAX_DEPTH + 1]; /* at each level of indentation */
    struct cost_table table;
};

static char *indented(const struct tree_printer *tree, unsigned level, const char *label)
{
    static const char *const unicode[][BRANCH_KINDS] = {{"│ ", "  ", "  "}, {"├ ", "└ ", "↳ "}};
    static const char *const ascii[][BRANCH_KINDS] = {{"| ", "  ", "  "}, {"+ ", "` ", "> "}};
    const char *const(*pieces)[BRANCH_KINDS] = terminal_has_unicode() ? unicode : ascii;
    char lines[MOST_LEVELS * sizeof "│ " + 1] = "", *end = lines;
    unsigned hidden = level == 0 ? 0 : (level - 1) / tree->levels * tree->levels;
    for (unsigned i = hidden + 1; i <= level; i++)
        end = stpcpy(end, pieces[i == level][tree->branches[i]]);
    return hidden ? xasprintf("[%u] %s%s", hidden, lines, label) : xasprintf("%s%s", lines, label);
}

static void add_path(struct tree_printer *tree, uint32_t index, unsigned level)
{
    const struct report *report = tree->report;
    const struct path *path = &report->profile->paths[index];
    char *text = report->csv ? path_text(report->profile, index, report->labels, ";")
                             : indented(tree, level, report->labels[path->function]);
    cost_table_add(&tree->table, path->function, &path->costs, text, path->function);
    table_text(tree->table.table, text);
    table_cell(tree->table.table, "%u", path->depth);
    free(text);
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
    bool continues_chain = count == 1 && parent_level > 0 && tree->branches[parent_level] == BRANCH_ONLY;
    unsigned level = parent == ROOT_PATH || continues_chain ? parent_level : parent_level + 1;
    for (size_t i = 0; i < count && tree->rows_left > 0; i++) {
        tree->rows_left--;
        tree->branches[level] = count == 1 ? BRANCH_ONLY : i + 1 < count ? BRANCH_MIDDLE : BRANCH_LAST;
        add_path(tree, children[i].index, level);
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
    unsigned width = terminal_width(out),
             levels = width > FIGURES_WIDTH ? (width - FIGURES_WIDTH) / LEVEL_WIDTH : 0;
    struct tree_printer tree = {
        .report = report,
        .wanted = report_wanted_paths(report),
        .least_cost = least_cost(report),
        .rows_left = report_limit(report, SIZE_MAX),
        .levels = levels < FEWEST_LEVELS ? FEWEST_LEVELS
                  : levels > MOST_LEVELS ? MOST_LEVELS
                                         : levels,
        .table = cost_table_begin(report, &report->profile->totals, SORT_TOTAL, "path,depth", out),
    };
    table_protect_text(tree.table.table, LEVEL_WIDTH * tree.levels + NAME_WIDTH);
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
