/* Parses a command line by the command's option table. */
#include "base/memory.h"
#include "commands/command.h"
#include "common/suggest.h"
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

struct parser {
    const struct command *command;
    char **words; /* those not yet read */
    struct arguments arguments;
};

int option_choice(const struct command_option *option, const char *text)
{
    for (unsigned i = 0; text && option->choice(i); i++)
        if (strcasecmp(text, option->choice(i)) == 0)
            return (int)i;
    return -1;
}

static bool reject_choice(const struct command_option *option, const char *text)
{
    struct suggestion suggestion = {.typed = text};
    for (unsigned i = 0; option->choice(i); i++)
        suggestion_offer(&suggestion, option->choice(i));
    if (suggestion.best)
        return fail("--%s has no choice '%s'; did you mean '%s'?", option->name, text, suggestion.best);
    char *list = option_list_choices(option);
    notice("--%s has no choice '%s'; use %s", option->name, text, list);
    free(list);
    return false;
}

/* `attached` is the argument if it was in the same word as the option. */
static bool take_option(struct parser *parser, const struct command_option *option, const char *attached)
{
    const char *text = option->argument ? attached : "";
    if (!option->argument && attached)
        return fail("--%s takes no argument; leave out '%s'", option->name, attached);
    if (!text && *parser->words && strncmp(*parser->words, "--", 2) != 0)
        text = *parser->words++;
    if (!text)
        return fail("--%s needs an argument; write --%s %s", option->name, option->name, option->argument);
    if (option->choice) {
        int index = option_choice(option, text);
        if (index < 0)
            return reject_choice(option, text);
        text = option->choice((unsigned)index);
    }
    parser->arguments.option[option - parser->command->options] = text;
    return true;
}

/* The option that `typed` begins or misspells, or one of whose choices it is; or NULL. The caller frees it.
 */
static char *likely_option(const struct command_option *options, const char *typed)
{
    struct suggestion name = {.typed = typed}, choice = {.typed = typed};
    const char *chooser = NULL;
    suggestion_offer(&name, "help");
    for (const struct command_option *option = options; option && option->name; option++) {
        if (strncmp(option->name, typed, strlen(typed)) == 0)
            return xstrdup(option->name);
        suggestion_offer(&name, option->name);
        const char *before = choice.best;
        for (unsigned i = 0; option->choice && option->choice(i); i++)
            suggestion_offer(&choice, option->choice(i));
        chooser = choice.best != before ? option->name : chooser;
    }
    if (name.best)
        return xstrdup(name.best);
    return chooser ? xasprintf("%s %s", chooser, choice.best) : NULL;
}

static bool reject_option(const struct command *command, const char *word)
{
    char *typed = xstrndup(word, strcspn(word, "="));
    const char *name = typed + strspn(typed, "-");
    char *likely = strlen(name) > 1 ? likely_option(command->options, name) : NULL;
    if (likely)
        notice("unknown option %s; did you mean --%s?", typed, likely);
    else if (command->rest == REST_PROGRAM)
        notice("unknown option %s; put -- before the command to run, or see 'pmcb %s --help'", typed,
               command->name);
    else
        notice("unknown option %s; 'pmcb %s --help' lists the options", typed, command->name);
    free(likely);
    free(typed);
    return false;
}

/* Long options are never abbreviated, or a new option could break a script. */
static bool parse_option(struct parser *parser, const char *word)
{
    const struct command_option *option, *options = parser->command->options;
    bool is_long = word[1] == '-';
    const char *name = word + (is_long ? 2 : 1);
    size_t length = strcspn(name, "=");
    for (option = options; option && option->name; option++) {
        if (strlen(option->name) != length || strncmp(option->name, name, length) != 0)
            continue;
        if (!is_long)
            return reject_option(parser->command, word);
        return take_option(parser, option, name[length] ? name + length + 1 : NULL);
    }
    for (option = options; !is_long && option && option->name; option++)
        if (option->letter == name[0])
            return take_option(parser, option, name[1] ? name + 1 : NULL);
    return reject_option(parser->command, word);
}

static unsigned count_words(char **words)
{
    unsigned count = 0;
    while (words[count])
        count++;
    return count;
}

static bool parse(struct parser *parser)
{
    const struct command *command = parser->command;
    struct arguments *arguments = &parser->arguments;
    bool options_ended = false;
    while (*parser->words && !arguments->rest) {
        char *word = *parser->words++;
        if (options_ended || word[0] != '-' || word[1] == '\0') {
            arguments->operands[arguments->operand_count++] = word;
        } else if (strcmp(word, "--") != 0) {
            if (!parse_option(parser, word))
                return false;
        } else if (command->rest == REST_OPERANDS) {
            options_ended = true;
        } else {
            arguments->rest = parser->words;
            arguments->rest_count = count_words(parser->words);
        }
    }
    if (arguments->operand_count > command->max_operands)
        return fail("unexpected argument '%s'; usage: pmcb %s %.*s",
                    arguments->operands[command->max_operands], command->name,
                    (int)strcspn(command->usage, "\n"), command->usage);
    return true;
}

static bool precedes_rest(char **words, const char *wanted)
{
    for (; *words; words++) {
        if (strcmp(*words, wanted) == 0)
            return true;
        if (strcmp(*words, "--") == 0)
            break;
    }
    return false;
}

int command_run(const struct command *command, char **words)
{
    if (precedes_rest(words, "--help") || precedes_rest(words, "-h")) {
        manual_print_help(command, stdout);
        return STATUS_OK;
    }
    if (command->rest == REST_PROGRAM && precedes_rest(words, "--"))
        set_failure_status(STATUS_OWN_FAILURE);
    struct parser parser = {.command = command, .words = words};
    char **operands = parser.arguments.operands = xcalloc(count_words(words) + 1, sizeof(char *));
    int status = parse(&parser) ? command->run(&parser.arguments) : failure_status();
    free(operands);
    return status;
}

bool option_integer(const char *name, const char *text, uint64_t least, uint64_t most, uint64_t *value)
{
    if (!text)
        return true;
    char *end;
    errno = 0;
    uint64_t number = strtoull(text, &end, 10);
    if (errno || end == text || *end || strchr(text, '-') || number < least || number > most)
        return fail("--%s is '%s'; give a whole number from %" PRIu64 " to %" PRIu64, name, text, least,
                    most);
    *value = number;
    return true;
}

bool option_number(const char *name, const char *text, double least, double most, double *value)
{
    if (!text)
        return true;
    char *end;
    double number = strtod(text, &end);
    if (end == text || *end || !(number >= least && number <= most))
        return fail("--%s is '%s'; give a number from %g to %g", name, text, least, most);
    *value = number;
    return true;
}

bool option_percent(const char *name, const char *text, double *share)
{
    if (!text)
        return true;
    char *end;
    double number = strtod(text, &end);
    if (end == text || (*end && strcmp(end, "%") != 0) || !isfinite(number) || number < 0)
        return fail("--%s is '%s'; give a percentage, such as 5 or 0.5", name, text);
    *share = number / 100;
    return true;
}

bool option_duration(const char *name, const char *text, uint64_t *ns)
{
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"", 1e9},  {"ns", 1},   {"us", 1e3},   {"ms", 1e6},
                 {"s", 1e9}, {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}};
    if (!text)
        return true;
    char *end;
    double number = strtod(text, &end);
    for (size_t i = 0; end != text && i < COUNT_OF(units); i++) {
        if (strcmp(end + strspn(end, " "), units[i].name) == 0 && number >= 0 &&
            number * units[i].ns < 0x1p62) {
            *ns = (uint64_t)round(number * units[i].ns);
            return true;
        }
    }
    return fail("--%s has '%s'; give seconds, or a number with ns, us, ms, s, min or h", name, text);
}
