/* `pmcb report --declined` */
#include "views/report/report.h"

static bool is_wanted(const struct report *report, const struct declined_function *declined)
{
    return globs_match(report->filter, declined->name) && globs_match(report->module, declined->module);
}

bool declined_print(const struct report *report, FILE *out)
{
    const struct profile *profile = report->profile;
    struct table *table = report_table(report, out);
    table_column(table, (struct column){.title = "function", .kind = COLUMN_TEXT, .key = "function"});
    table_column(table,
                 (struct column){.title = "module", .kind = COLUMN_TEXT, .dispensable = 2, .key = "module"});
    table_column(table, (struct column){.title = "sampled cpu", .dispensable = 1, .key = "cpu_self"});
    table_column(table, (struct column){.title = "reason", .kind = COLUMN_LABEL, .key = "reason"});
    size_t count = 0, limit = report_limit(report, SIZE_MAX);
    for (size_t i = 0; i < profile->declined_count; i++) {
        const struct declined_function *declined = &profile->declined[i];
        if (!is_wanted(report, declined) || count++ >= limit)
            continue;
        bool was_seen = declined->function != NO_INDEX;
        uint64_t cpu = was_seen ? profile->functions[declined->function].costs.self[EVENT_CPU] : 0;
        table_row(table);
        table_text(table, declined->name);
        table_text(table, declined->module);
        table_whole(table, was_seen, cpu, format_ns((double)cpu));
        table_text(table, declined->reason);
    }
    table_finish_if_rows(table, out);
    if (!profile->declined_count)
        report_remark(report, out, "No function was declined.");
    else if (count > limit)
        report_remark(report, out, "--limit 0 lists all %zu.", count);
    return true;
}

void declined_write_json(const struct report *report, struct json *json)
{
    const struct profile *profile = report->profile;
    json_begin_array(json, "declined");
    for (size_t i = 0; i < profile->declined_count; i++) {
        const struct declined_function *declined = &profile->declined[i];
        if (!is_wanted(report, declined))
            continue;
        json_begin_object(json, NULL);
        json_string(json, "name", declined->name);
        json_string(json, "module", declined->module);
        json_string(json, "reason", declined->reason);
        json_end_object(json);
    }
    json_end_array(json);
}
