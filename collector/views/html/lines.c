/* Self cost by line. The page is made to be passed on, so it names lines but holds none of their text. */
#include "base/arrays.h"
#include <math.h>

#include "base/tables.h"
#include "views/html/page.h"
#include "views/html/sources.h"

enum { MAX_PAGE_LINES = 20000 };

struct ranked_line {
    const struct line_cost *line;
    double share; /* its greatest of any event */
};

static int by_share(const void *left, const void *right)
{
    const struct ranked_line *a = left, *b = right;
    return a->share != b->share ? ORDER(b->share, a->share) : ORDER(a->line, b->line);
}

static void write_line(const struct profile *profile, const struct line_cost *line, struct json *json)
{
    json_begin_object(json, NULL);
    json_uint(json, "function", line->function);
    page_text(json, "file", line->file);
    json_uint(json, "line", line->line);
    page_text(json, "inlined", line->inlined);
    html_write_costs(profile, json, "self", line->self, profile->functions[line->function].costs.counted);
    json_end_object(json);
}

void html_write_lines(const struct sources *sources, struct json *json)
{
    const struct profile *profile = sources->profile;
    struct ranked_line *ranked = NULL;
    size_t count = 0;
    for (const struct line_cost *line = sources->lines.each;
         line < END_OF(sources->lines.each, sources->lines.count); line++) {
        double share = 0;
        for (unsigned e = 0; e < profile->event_count; e++)
            share = fmax(share, (double)line->self[e] / fmax((double)profile->totals.placed[e], 1));
        if (line->line)
            *APPEND(ranked, count) = (struct ranked_line){line, share};
    }
    SORT(ranked, count, by_share);
    json_uint(json, "linesLeftOut", count > MAX_PAGE_LINES ? count - MAX_PAGE_LINES : 0);
    json_begin_array(json, "lines");
    for (size_t i = 0; i < count && i < MAX_PAGE_LINES; i++)
        write_line(profile, ranked[i].line, json);
    json_end_array(json);
    free(ranked);
}
