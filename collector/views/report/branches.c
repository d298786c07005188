#include "views/report/branches.h"
#include "base/memory.h"
#include <string.h>

enum { FIGURES_WIDTH = 56, FEWEST_LEVELS = 6, MOST_LEVELS = 64, NAME_WIDTH = 24, LEVEL_WIDTH = 2 };

void branches_begin(struct branches *branches, struct table *table, FILE *out)
{
    unsigned width = terminal_width(out),
             levels = width > FIGURES_WIDTH ? (width - FIGURES_WIDTH) / LEVEL_WIDTH : 0;
    branches->levels = levels < FEWEST_LEVELS ? FEWEST_LEVELS : levels > MOST_LEVELS ? MOST_LEVELS : levels;
    table_protect_text(table, LEVEL_WIDTH * branches->levels + NAME_WIDTH);
}

unsigned branches_below(const struct branches *branches, unsigned parent_level, size_t count)
{
    bool continues_chain = count == 1 && parent_level > 0 && branches->kinds[parent_level] == BRANCH_ONLY;
    return parent_level + !continues_chain;
}

char *branches_draw(struct branches *branches, unsigned level, size_t index, size_t count, const char *label)
{
    branches->kinds[level] = count == 1 ? BRANCH_ONLY : index + 1 < count ? BRANCH_MIDDLE : BRANCH_LAST;
    static const char *const unicode[][BRANCH_KINDS] = {{"│ ", "  ", "  "}, {"├ ", "└ ", "↳ "}};
    static const char *const ascii[][BRANCH_KINDS] = {{"| ", "  ", "  "}, {"+ ", "` ", "> "}};
    const char *const(*pieces)[BRANCH_KINDS] = terminal_has_unicode() ? unicode : ascii;
    char lines[MOST_LEVELS * sizeof "│ " + 1] = "", *end = lines;
    unsigned hidden = level == 0 ? 0 : (level - 1) / branches->levels * branches->levels;
    for (unsigned i = hidden + 1; i <= level; i++)
        end = stpcpy(end, pieces[i == level][branches->kinds[i]]);
    return hidden ? xasprintf("[%u] %s%s", hidden, lines, label) : xasprintf("%s%s", lines, label);
}
