/* A row for each program and library. */
#include "analysis/profile/sums.h"
#include "base/memory.h"
#include "views/report/cost_table.h"

#define NO_MODULE_NAME "[no module]"

struct ranked_modules {
    struct module_costs *all;
    struct ranked *rows;
    size_t all_count, count;
};

static struct ranked_modules rank_modules(const struct report *report)
{
    struct ranked_modules modules = {0};
    modules.all = modules_add_up(report->profile, &modules.all_count);
    double least = report->least_share * (double)totals_of_program(&report->profile->totals, report->event);
    for (uint32_t i = 0; i < modules.all_count; i++) {
        const struct costs *costs = &modules.all[i].costs;
        if (globs_match(report->module, modules.all[i].name) &&
            (double)(report->sort == SORT_TOTAL ? costs->total : costs->self)[report->event] >= least)
            *APPEND(modules.rows, modules.count) = (struct ranked){i, i, costs};
    }
    report_sort(report, SORT_SELF, modules.rows, modules.count);
    if (modules.count > report_limit(report, SIZE_MAX))
        modules.count = report_limit(report, SIZE_MAX);
    return modules;
}

static void release(struct ranked_modules *modules)
{
    modules_free(modules->all, modules->all_count);
    free(modules->rows);
}

bool modules_print(const struct report *report, FILE *out)
{
    struct ranked_modules modules = rank_modules(report);
    struct cost_table table = cost_table_begin(report, &report->profile->totals,
                                               report->sort == SORT_TOTAL ? SORT_TOTAL : SORT_SELF, "", out);
    for (size_t i = 0; i < modules.count; i++) {
        const struct module_costs *module = &modules.all[modules.rows[i].index];
        struct function row = {.name = module->name,
                               .module = module->name,
                               .file = "",
                               .flags = module->counts_calls ? FUNCTION_HOOKED : 0,
                               .costs = module->costs};
        cost_table_add_other(&table, &row, *module->name ? module->name : NO_MODULE_NAME);
    }
    if (cost_table_finish(&table, out))
        cost_table_explain_width(out);
    release(&modules);
    return true;
}

void modules_write_json(const struct report *report, struct json *json)
{
    struct ranked_modules modules = rank_modules(report);
    json_begin_array(json, "modules");
    for (size_t i = 0; i < modules.count; i++) {
        json_begin_object(json, NULL);
        json_string(json, "name", modules.all[modules.rows[i].index].name);
        costs_write_json(report->profile, modules.rows[i].costs, json);
        json_end_object(json);
    }
    json_end_array(json);
    release(&modules);
}
