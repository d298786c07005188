/* pmcb report */
#include "analysis/lines/lines.h"
#include "base/memory.h"
#include "commands/reading.h"
#include "views/report/timeline.h"
#include <string.h>

enum {
    TREE,
    INVERTED,
    LINES,
    BY,
    REGIONS,
    DISTRIBUTION,
    WAITS,
    WINDOWS,
    DECLINED,
    MARKERS,
    KERNEL,
    EVENT,
    SORT,
    LIMIT,
    MIN,
    DEPTH,
    FILTER,
    MODULE,
    SELECTION,
    FULL_NAMES = SELECTION + SELECTION_COUNT,
    FILES,
    JSON,
    CSV,
    OPTION_COUNT
};

enum { BY_CALLER = GROUP_HOST + 1, BY_MODULE };

static const char *grouping(unsigned index)
{
    static const char *const names[] = {[GROUP_THREAD] = "thread",
                                        [GROUP_PROCESS] = "process",
                                        [GROUP_RANK] = "rank",
                                        [GROUP_HOST] = "host",
                                        [BY_CALLER] = "caller",
                                        [BY_MODULE] = "module",
                                        NULL};
    return names[index];
}

/* In the order of enum sort_key, from SORT_SELF. */
static const char *sort_key(unsigned index)
{
    static const char *const names[] = {"self", "total", "calls", "per-call", "name", "imbalance", NULL};
    return names[index];
}

static const struct command_option options[OPTION_COUNT + 1] = {
    [TREE] = {.name = "tree", .letter = 't', .help = "show the call tree"},
    [INVERTED] = {.name = "inverted", .help = "show each function with its callers, all the way up"},
    [LINES] = {.name = "lines", .help = "show the costliest lines of source"},
    [BY] = {.name = "by", .argument = "WHAT", .help = "split the cost by", .choice = grouping},
    [REGIONS] = {.name = "regions", .help = "show the regions of pmcb.h and of toggles"},
    [DISTRIBUTION] = {.name = "distribution",
                      .letter = 'd',
                      .help = "show what single calls and regions cost, with a histogram and the worst ones"},
    [WAITS] = {.name = "waits", .help = "show where threads waited, and who woke them"},
    [WINDOWS] = {.name = "windows", .help = "list the windows between resume and pause"},
    [DECLINED] = {.name = "declined", .help = "list the functions that could not be hooked, and why"},
    [MARKERS] = {.name = "markers", .help = "list the markers, each with its call stack"},
    [KERNEL] = {.name = "kernel",
                .help = "show time in the kernel, and its tracepoints, under each call path"},
    [EVENT] = {.name = "event",
               .letter = 'e',
               .argument = "NAME",
               .help = "rank by this event, and show it in most detail",
               .fallback = "wall"},
    [SORT] = {.name = "sort",
              .letter = 's',
              .argument = "KEY",
              .help = "order of the rows",
              .fallback = "self; total in a tree",
              .choice = sort_key},
    [LIMIT] = {.name = "limit",
               .letter = 'n',
               .argument = "N",
               .help = "show at most N rows; 0 shows all",
               .fallback = "a screenful; all in CSV and JSON"},
    [MIN] = {.name = "min",
             .argument = "PERCENT",
             .help = "leave out rows below this share of the event",
             .fallback = "1 in a tree, otherwise 0"},
    [DEPTH] = {.name = "depth", .argument = "N", .help = "leave out paths deeper than N calls"},
    [FILTER] = {.name = "filter",
                .letter = 'f',
                .argument = "GLOBS",
                .help = "only these functions; in a tree, the paths through them"},
    [MODULE] = {.name = "module",
                .argument = "GLOBS",
                .help = "only functions of these programs and libraries"},
    SELECTION_OPTIONS(SELECTION),
    [FULL_NAMES] = {.name = "full-names", .help = "show C++ names with their templates and parameters"},
    [FILES] = {.name = "files", .help = "show each function's file and line"},
    [JSON] = {.name = "json", .help = "print the whole profile as one JSON object"},
    [CSV] = {.name = "csv", .help = "print the view as CSV, with exact numbers and times in ns"},
};

static const struct command_example examples[] = {
    {"pmcb report", "the functions that took most wall time"},
    {"pmcb report --event page-faults --tree", "the call paths that caused the page faults"},
    {"pmcb report --by caller --filter 'parse_*'", "who called the parsers, and what those calls cost"},
    {"pmcb report --by rank --sort imbalance job.pmcb", "the functions in which ranks differ most"},
    {"pmcb report --distribution --filter load",
     "min, median, p99 and the worst calls of load, if it was recorded with --exact"},
    {"pmcb report --slower-than 80ms --tree", "what ran inside the exact calls that took over 80 ms"},
    {"pmcb report --time 1.2..1.8", "what ran in those 600 ms"},
    {NULL, NULL},
};

typedef bool view(const struct report *report, FILE *out);

static bool check_combination(const char *const *given)
{
    const char *first = NULL;
    for (unsigned i = TREE; i <= KERNEL && !given[JSON]; i++) {
        if (given[i] && first)
            return fail("--%s and --%s are different views; choose one", first, options[i].name);
        first = given[i] ? options[i].name : first;
    }
    if (given[JSON] && given[CSV])
        return fail("--json and --csv are different formats; choose one");
    if (option_choice(&options[SORT], given[SORT]) + SORT_SELF == SORT_IMBALANCE &&
        option_choice(&options[BY], given[BY]) != GROUP_RANK)
        return fail("--sort imbalance compares ranks; add --by rank");
    if (given[FILTER] && !given[JSON] && option_choice(&options[BY], given[BY]) == BY_MODULE)
        return fail("--by module has no functions for --filter to choose; use --module");
    if (given[LINES] && !given[JSON] && given[SORT] && strcmp(given[SORT], "self") != 0 &&
        strcmp(given[SORT], "name") != 0)
        return fail("lines have only a self cost; sort them by self or name");
    if (given[DEPTH] && !given[TREE] && !given[INVERTED] && !given[JSON])
        return fail("--depth limits the call tree; add --tree");
    return true;
}

static bool read_options(const char *const *given, struct report *report)
{
    int by = option_choice(&options[BY], given[BY]);
    uint64_t limit = LIMIT_USUAL, depth = 0;
    *report = (struct report){
        .sort = (enum sort_key)(option_choice(&options[SORT], given[SORT]) + SORT_SELF),
        .least_share = -1,
        .filter = given[FILTER],
        .module = given[MODULE],
        .names = given[FULL_NAMES] ? LABELS_FULL : LABELS_SHORT,
        .csv = given[CSV],
        .json = given[JSON],
        .is_grouped = by >= 0 && by < BY_CALLER,
        .is_by_module = by == BY_MODULE,
        .wants_lines = given[LINES],
        .shows_files = given[FILES],
        .is_inverted = given[INVERTED],
        .wants_distributions = given[DISTRIBUTION],
    };
    if (report->is_grouped)
        report->group = (enum group_kind)by;
    bool ok = check_combination(given) && option_integer("limit", given[LIMIT], 0, UINT32_MAX, &limit) &&
              option_integer("depth", given[DEPTH], 1, PROFILE_MAX_DEPTH, &depth) &&
              option_percent("min", given[MIN], &report->least_share);
    report->limit = limit;
    report->depth = (uint32_t)depth;
    return ok;
}

static view *choose_view(const char *const *given, const struct report *report)
{
    if (given[JSON])
        return report_write_json;
    if (given[TREE])
        return tree_print;
    if (report->wants_lines)
        return lines_print;
    if (report->is_inverted)
        return inverted_print;
    if (report->is_by_module)
        return modules_print;
    if (given[REGIONS])
        return regions_print;
    if (given[DISTRIBUTION])
        return distributions_print;
    if (given[WAITS])
        return waits_print;
    if (given[WINDOWS])
        return windows_print;
    if (given[DECLINED])
        return declined_print;
    if (given[MARKERS])
        return markers_print;
    if (given[KERNEL])
        return kernel_print;
    if (report->is_grouped)
        return report->group == GROUP_RANK ? ranks_print : groups_print;
    return given[BY] ? callers_print : flat_print;
}

static bool check_profile(const char *const *given, struct report *report)
{
    if (report->is_grouped && report->group == GROUP_RANK && report->profile->rank_count == 0)
        return fail("%s has no ranks; record under mpiexec or srun, or use --by process",
                    report->profile->file);
    return reading_find_event(report->profile, given[EVENT], &report->event);
}

static int run(const struct arguments *arguments)
{
    const char *const *given = arguments->option;
    struct report report;
    if (!read_options(given, &report) ||
        !(report.profile = reading_open(arguments->operands[0], &given[SELECTION])))
        return STATUS_ERROR;
    if (!check_profile(given, &report)) {
        profile_free(report.profile);
        return STATUS_ERROR;
    }
    if (choose_view(given, &report) == flat_print && !report.csv && !given[EVENT] && !given[FILTER] &&
        !given[MODULE])
        idle_lead_with_cpu(&report);
    if (given[KERNEL] && !given[EVENT])
        report.event = EVENT_CPU;
    report_prepare(&report);
    if (given[LINES] || given[FILES] || given[SELECTION + SELECT_INLINE])
        lines_explain_missing(report.profile, report.event);
    if (given[JSON] || given[MARKERS] || given[REGIONS])
        report_load_markers(&report);
    else if (given[WAITS] || given[KERNEL])
        report_load_kernel(&report);
    if (!report.csv && !report.json)
        heading_print(&report, stdout);
    bool ok = choose_view(given, &report)(&report, stdout);
    fflush(stdout);
    if (!given[REGIONS] && !given[DISTRIBUTION] && !given[MARKERS] && !given[KERNEL] && !given[DECLINED])
        report_explain_no_match(&report);
    report_release(&report);
    reading_close(report.profile);
    return ok ? STATUS_OK : STATUS_ERROR;
}

const struct command report_command = {
    .name = "report",
    .summary = "show what each function and call path cost",
    .usage = "[options] [FILE]",
    .description =
        "Shows a recording (" DEFAULT_RECORDING " unless FILE is given) as a table that fits the terminal, "
        "as CSV or as JSON.\n"
        "Self cost leaves out a function's callees; total includes them, and 'per call' is total / calls. "
        "Call counts are exact. Error is one standard error of self. Shares are of the program's own "
        "cost: what pmcb itself spent, and what could not be placed, are shown apart.",
    .options = options,
    .examples = examples,
    .max_operands = 1,
    .run = run,
};
