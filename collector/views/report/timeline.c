#include "views/report/timeline.h"

#include "base/memory.h"
#include "base/terminal.h"

bool report_wants_path(const struct report *report, uint32_t path)
{
    if (!report->filter && !report->module)
        return true;
    for (; path != NO_INDEX && path != ROOT_PATH; path = report->profile->paths[path].parent)
        if (report_wants_function(report, report->profile->paths[path].function))
            return true;
    return false;
}

char *report_path_text(const struct report *report, uint32_t path, const char *otherwise)
{
    if (path == NO_INDEX || path == ROOT_PATH)
        return xstrdup(otherwise);
    return path_text(report->profile, path, report->labels, report->csv ? ";" : " > ");
}

void report_say_left_out(const struct report *report, size_t shown, size_t count, FILE *out)
{
    if (shown < count)
        report_remark(report, out, "%s more row%s; --limit 0 shows all.", format_exact(count - shown).text,
                      plural(count - shown));
}
