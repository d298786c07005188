/* pmcb doctor */
#include "base/arrays.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/table.h"
#include "base/text.h"
#include "base/units.h"
#include "base/version.h"
#include "commands/command.h"
#include "doctor/checks.h"
#include "doctor/verify.h"
#include "record/binary.h"
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum { OPTION_JSON, OPTION_VERIFY };
enum { VERDICT_WIDTH = 6, TOPIC_WIDTH = 18, TEXT_COLUMN = VERDICT_WIDTH + TOPIC_WIDTH };

static const struct {
    const char *name;
    enum style style;
} verdicts[] = {
    [VERDICT_OK] = {"ok", STYLE_GREEN},
    [VERDICT_NOTE] = {"note", STYLE_CYAN},
    [VERDICT_GAP] = {"gap", STYLE_YELLOW},
};

/* Commands are never wrapped, so that they can be copied. */
static void print_fix(const char *fix)
{
    char *escaped = text_escape(fix);
    printf("%*s%s$ %s%s\n", TEXT_COLUMN, "", terminal_style(stdout, STYLE_BOLD), escaped,
           terminal_style(stdout, STYLE_PLAIN));
    free(escaped);
}

static void print_findings(const struct findings *findings)
{
    size_t gaps = 0;
    for (const struct finding *finding = findings->items; finding < END_OF(findings->items, findings->count);
         finding++) {
        char *text = text_escape(finding->text);
        printf("%s%-*s%s%-*s", terminal_style(stdout, verdicts[finding->verdict].style), VERDICT_WIDTH,
               verdicts[finding->verdict].name, terminal_style(stdout, STYLE_PLAIN), TOPIC_WIDTH,
               finding->topic);
        text_print_wrapped(stdout, text, TEXT_COLUMN, TEXT_COLUMN, terminal_prose_width(stdout));
        free(text);
        if (finding->fix)
            print_fix(finding->fix);
        gaps += finding->verdict == VERDICT_GAP;
    }
    if (gaps)
        printf("\n%zu gap%s. pmcb records what it can, and says what is missing.\n", gaps, plural(gaps));
    else
        puts("\nNo gaps.");
}

static size_t count_wrong(const struct verification *verification)
{
    size_t wrong = 0;
    for (size_t i = 0; i < verification->count; i++)
        wrong += !verification->counts[i].holds;
    return wrong;
}

static void print_verification(const struct verification *verification)
{
    static const char *const labels[] = {"", "recorded", "read by", "event", "function"}, *const numbers[] = {
                                                                                              "expected",
                                                                                              "measured",
                                                                                              "error",
                                                                                              "off by"};
    struct table *table = table_new();
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        table_column(table, (struct column){.title = labels[i], .kind = COLUMN_LABEL});
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        table_column(table, (struct column){.title = numbers[i], .dispensable = i < 2 ? 0 : (unsigned)i});
    for (const struct verified_count *count = verification->counts;
         count < END_OF(verification->counts, verification->count); count++) {
        table_row(table);
        table_text(table, count->holds ? "ok" : "WRONG");
        table_style_cell(table, count->holds ? STYLE_GREEN : STYLE_RED);
        table_text(table, count->mode);
        table_text(table, count->read);
        table_text(table, count->event);
        table_text(table, count->function);
        table_cell(table, "%" PRIu64, count->expected);
        table_cell(table, "%" PRIu64, count->measured);
        table_cell(table, "%" PRIu64, count->error);
        if (count->expected)
            table_cell(table, "%+.1f%%", 100 * ((double)count->measured / (double)count->expected - 1));
        else
            table_text(table, "");
    }
    putchar('\n');
    table_finish(table, stdout);
    size_t wrong = count_wrong(verification);
    if (wrong)
        printf("\n%zu of %zu counts are wrong. Please report this output, with that of lscpu and uname -r.\n",
               wrong, verification->count);
    else
        printf("\nAll %zu counts hold.\n", verification->count);
    for (const char *const *event = verification->uncounted; *event; event++)
        printf("Not verified: %s, which cannot be counted here.\n", *event);
}

static void write_verification(struct json *json, const struct verification *verification)
{
    json_begin_array(json, "verified");
    for (const struct verified_count *count = verification->counts;
         count < END_OF(verification->counts, verification->count); count++) {
        json_begin_object(json, NULL);
        json_string(json, "mode", count->mode);
        json_string(json, "read", count->read);
        json_string(json, "event", count->event);
        json_string(json, "function", count->function);
        json_uint(json, "expected", count->expected);
        json_uint(json, "measured", count->measured);
        json_uint(json, "error", count->error);
        json_bool(json, "holds", count->holds);
        json_end_object(json);
    }
    json_end_array(json);
    json_begin_array(json, "unverified");
    for (const char *const *event = verification->uncounted; *event; event++)
        json_string(json, NULL, *event);
    json_end_array(json);
}

/* `verification` may be NULL. */
static void write_json(const struct findings *findings, const struct verification *verification)
{
    struct json json = {.out = stdout, .line_depth = 2};
    json_begin_object(&json, NULL);
    json_uint(&json, "format", JSON_FORMAT);
    json_begin_array(&json, "findings");
    for (const struct finding *finding = findings->items; finding < END_OF(findings->items, findings->count);
         finding++) {
        json_begin_object(&json, NULL);
        json_string(&json, "topic", finding->topic);
        json_string(&json, "verdict", verdicts[finding->verdict].name);
        json_string(&json, "text", finding->text);
        json_string(&json, "fix", finding->fix);
        json_end_object(&json);
    }
    json_end_array(&json);
    if (verification)
        write_verification(&json, verification);
    json_end_object(&json);
}

static bool find_program(const char *name, char path[PATH_MAX])
{
    if (!binary_find(name, path)) {
        snprintf(path, PATH_MAX, "%s", name);
        if (access(path, F_OK) != 0)
            return fail("%s: no such program%s; give the path of the one to profile", name,
                        strchr(name, '/') ? "" : " here or on PATH");
    }
    enum binary_kind kind = binary_inspect(path).kind;
    if (kind == BINARY_UNREADABLE)
        return fail("%s: cannot be read; run pmcb doctor as its owner", path);
    if (kind == BINARY_OTHER)
        return fail("%s: neither an ELF program nor a script; give the path of the program to profile", path);
    return true;
}

static int run(const struct arguments *arguments)
{
    struct findings findings = {0};
    char path[PATH_MAX];
    if (arguments->operand_count && !find_program(arguments->operands[0], path))
        return STATUS_ERROR;
    check_counters(&findings);
    check_machine(&findings);
    if (arguments->operand_count)
        check_program(&findings, path);
    struct verification verification = {0};
    bool was_verified = arguments->option[OPTION_VERIFY] && verify_counters(&verification);
    if (arguments->option[OPTION_JSON]) {
        write_json(&findings, was_verified ? &verification : NULL);
    } else {
        print_findings(&findings);
        if (was_verified)
            print_verification(&verification);
    }
    int status = arguments->option[OPTION_VERIFY] && !was_verified ? STATUS_ERROR
                 : count_wrong(&verification)                      ? STATUS_REGRESSION
                                                                   : STATUS_OK;
    free(verification.counts);
    findings_free(&findings);
    return status;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "try what can be measured here, and say how to get the rest",
    .usage = "[--json] [--verify] [BINARY]",
    .description =
        "Tries the counters, user-space reads and tracefs as the current user, and looks at the limits on "
        "locked memory, shared memory and containers. With BINARY, also looks for its hooks and "
        "symbols, and whether the shim can be loaded into it; BINARY is not run.\n"
        "Each gap comes with the command that closes it. Nothing is changed, and gaps do not affect "
        "the exit status.\n"
        "--verify records loops whose instructions, branches and page faults are known: with every call read "
        "in "
        "user space and by read(), with estimates, and without hooks. It exits with 1 if a count is wrong.",
    .options =
        (const struct command_option[]){
            [OPTION_JSON] = {.name = "json", .help = "print the findings as JSON"},
            [OPTION_VERIFY] = {.name = "verify", .help = "also record loops with known counts, and compare"},
            {0}},
    .examples = (const struct command_example[]){{"pmcb doctor", "check this machine and user"},
                                                 {"pmcb doctor ./app", "check a program too"},
                                                 {"pmcb doctor --verify",
                                                  "check that the counters give the right numbers"},
                                                 {0}},
    .max_operands = 1,
    .run = run,
};
