/* pmcb doctor */
#include "base/json.h"
#include "base/memory.h"
#include "base/terminal.h"
#include "base/text.h"
#include "base/units.h"
#include "base/version.h"
#include "commands/command.h"
#include "doctor/checks.h"
#include "record/binary.h"
#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { OPTION_JSON };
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
    for (const struct finding *finding = findings->items; finding < findings->items + findings->count;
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

static void write_json(const struct findings *findings)
{
    struct json json = {.out = stdout, .line_depth = 2};
    json_begin_object(&json, NULL);
    json_uint(&json, "format", JSON_FORMAT);
    json_begin_array(&json, "findings");
    for (const struct finding *finding = findings->items; finding < findings->items + findings->count;
         finding++) {
        json_begin_object(&json, NULL);
        json_string(&json, "topic", finding->topic);
        json_string(&json, "verdict", verdicts[finding->verdict].name);
        json_string(&json, "text", finding->text);
        json_string(&json, "fix", finding->fix);
        json_end_object(&json);
    }
    json_end_array(&json);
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
    (arguments->option[OPTION_JSON] ? write_json : print_findings)(&findings);
    findings_free(&findings);
    return STATUS_OK;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "try what can be measured here, and say how to get the rest",
    .usage = "[--json] [BINARY]",
    .description =
        "Tries the counters, user-space reads and tracefs as the current user, and looks at the limits on "
        "locked memory, shared memory and containers. With BINARY, also looks for its hooks and "
        "symbols, and whether the shim can be loaded into it; BINARY is not run.\n"
        "Each gap comes with the command that closes it. Nothing is changed, and gaps do not affect "
        "the exit status.",
    .options =
        (const struct command_option[]){
            [OPTION_JSON] = {.name = "json", .help = "print the findings as JSON"}, {0}},
    .examples = (const struct command_example[]){{"pmcb doctor", "check this machine and user"},
                                                 {"pmcb doctor ./app", "check a program too"},
                                                 {0}},
    .max_operands = 1,
    .run = run,
};
