/* pmcb annotate */
#include "views/annotate/annotate.h"
#include "base/tables.h"
#include "base/version.h"
#include "commands/reading.h"
#include "views/report/report.h"

enum {
    ASM,
    EVENT,
    SOURCE,
    CONTEXT,
    MODULE,
    LIMIT,
    JSON,
    CSV,
    SELECTION,
    OPTION_COUNT = SELECTION + SELECTION_COUNT
};
enum { USUAL_CONTEXT = 4, USUAL_FUNCTIONS = 3 };

static const struct command_option options[OPTION_COUNT + 1] = {
    [ASM] = {.name = "asm", .help = "show instructions; this needs the binary that ran"},
    [EVENT] = {.name = "event",
               .letter = 'e',
               .argument = "NAME",
               .help = "the event to share out",
               .fallback = "wall"},
    [SOURCE] = {.name = "source",
                .argument = "DIRS",
                .help = "look for source files and binaries under these directories, separated by colons"},
    [CONTEXT] = {.name = "context",
                 .letter = 'C',
                 .argument = "N",
                 .help = "show N lines or instructions around each that has a cost",
                 .fallback = "4"},
    [MODULE] = {.name = "module",
                .argument = "GLOBS",
                .help = "only functions of these programs and libraries"},
    [LIMIT] = {.name = "limit",
               .letter = 'n',
               .argument = "N",
               .help = "show at most N of the functions that match; 0 shows all",
               .fallback = "3; all in CSV and JSON"},
    [JSON] = {.name = "json", .help = "print one JSON object"},
    [CSV] = {.name = "csv", .help = "print CSV, with exact numbers and times in ns"},
    PART_OPTIONS(SELECTION),
};

static const struct command_example examples[] = {
    {"pmcb annotate parse_row", "the lines of parse_row, each with its share of the function's time"},
    {"pmcb annotate --event page-faults --asm load", "the instructions of load that caused page faults"},
    {"pmcb annotate --source ~/src/app 'Tree<>::insert' app.pmcb", "the same for a recording from elsewhere"},
    {NULL, NULL},
};

static void write_notices(const struct profile *profile, struct json *json)
{
    json_begin_array(json, "notices");
    for (size_t i = 0; i < profile->notice_count; i++)
        json_string(json, NULL, profile->notices[i].text);
    json_end_array(json);
}

/* True if any of them could be shown. */
static bool annotate_all(struct annotator *annotator, const struct report *report, const struct ranked *rows,
                         size_t count, enum annotation_unit unit)
{
    struct sites sites = sites_read(report->profile);
    struct json json = {.out = stdout, .line_depth = 4};
    if (report->json) {
        annotator->json = &json;
        json_begin_object(&json, NULL);
        json_uint(&json, "format", JSON_FORMAT);
        json_string(&json, "event", report->profile->events[report->event].name);
        json_begin_array(&json, "functions");
    }
    for (size_t i = 0; i < count; i++) {
        struct annotation annotation =
            annotation_make(report->profile, &sites, rows[i].function, report->event, unit);
        (unit == ANNOTATE_LINES ? annotate_source : annotate_instructions)(annotator, &annotation);
        annotation_free(&annotation);
    }
    if (report->json) {
        json_end_array(&json);
        write_notices(report->profile, &json);
        json_end_object(&json);
    }
    annotator->json = NULL;
    sites_free(&sites);
    return annotator->shown > 0;
}

static bool annotate_matches(struct annotator *annotator, const struct report *report,
                             enum annotation_unit unit)
{
    size_t matches, count = 0, limit = report_limit(report, USUAL_FUNCTIONS);
    struct ranked *rows = report_rank_functions(report, SORT_TOTAL, &matches);
    while (count < matches && rows[count].costs->total[report->event])
        count++;
    if (matches == 0 && report->profile->function_count > 0)
        report_explain_no_match(report);
    else if (count == 0)
        notice("%s has no %s in %s; choose another function or --event", report->filter,
               report->profile->events[report->event].name, report->profile->file);
    if (matches == 0 && unit == ANNOTATE_ADDRESSES)
        notice("an inlined function has no instructions of its own; annotate its caller, or leave out --asm");
    bool is_shown = count > 0 && annotate_all(annotator, report, rows, count < limit ? count : limit, unit);
    if (is_shown && count > limit && report->limit == LIMIT_USUAL)
        report_remark(report, stdout, "\n--limit 0 shows all %zu functions that match.", count);
    free(rows);
    return is_shown;
}

static int run(const struct arguments *arguments)
{
    const char *const *given = arguments->option;
    uint64_t limit = LIMIT_USUAL, context = USUAL_CONTEXT;
    if (arguments->operand_count == 0) {
        notice("name the function to annotate; 'pmcb report' lists them");
        return STATUS_ERROR;
    }
    if ((given[JSON] && given[CSV] && !fail("--json and --csv are different formats; choose one")) ||
        !option_integer("limit", given[LIMIT], 0, UINT32_MAX, &limit) ||
        !option_integer("context", given[CONTEXT], 0, INT32_MAX, &context))
        return STATUS_ERROR;
    const char *selection[SELECTION_COUNT];
    memcpy(selection, &given[SELECTION], sizeof selection);
    selection[SELECT_INLINE] = given[ASM] ? NULL : "";
    struct report report = {
        .profile = reading_open(arguments->operands[1], selection),
        .filter = arguments->operands[0],
        .module = given[MODULE],
        .limit = limit,
        .csv = given[CSV],
        .json = given[JSON],
    };
    if (!report.profile || !reading_find_event(report.profile, given[EVENT], &report.event)) {
        profile_free(report.profile);
        return STATUS_ERROR;
    }
    report_prepare(&report);
    struct annotator annotator = {
        .profile = report.profile,
        .labels = report.labels,
        .sources = {.directories = given[SOURCE]},
        .context = (unsigned)context,
        .csv = report.csv,
        .out = stdout,
    };
    bool is_shown = annotate_matches(&annotator, &report, given[ASM] ? ANNOTATE_ADDRESSES : ANNOTATE_LINES);
    source_files_close(&annotator.sources);
    report_release(&report);
    reading_close(report.profile);
    return is_shown ? STATUS_OK : STATUS_ERROR;
}

const struct command annotate_command = {
    .name = "annotate",
    .summary = "show a function's source or instructions, with what each cost",
    .usage = "[options] FUNCTION [FILE]",
    .description = "Shows the source of FUNCTION, from a recording (" DEFAULT_RECORDING
                   " unless FILE is given), with each "
                   "line's share of the function's total. FUNCTION is a name or a list of globs, and may "
                   "have been inlined.\n"
                   "Self is what the line itself cost. Total adds what it called, inlined or not, and the "
                   "costliest callees "
                   "are listed below it. Lines need a program that was built with -g.",
    .options = options,
    .examples = examples,
    .max_operands = 2,
    .run = run,
};
