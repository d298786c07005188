/* pmcb drill: reruns a command, narrowing in on the call path that costs most. */
#include "views/drill/drill.h"
#include "base/memory.h"
#include "commands/command.h"
#include "record/directory.h"
#include "record/launch.h"
#include "record/signals.h"
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

enum { OPTION_EVENT, OPTION_ROUNDS, OPTION_OUTPUT, OPTION_NO_WAIT, OPTION_JSON };
enum { USUAL_ROUNDS = 5 };

static const struct command_option options[] = {
    [OPTION_EVENT] = {.name = "event",
                      .letter = 'e',
                      .argument = "NAME",
                      .help = "the cost to explain: wall, cpu or a counter",
                      .fallback = "cpu, or wall if the command mostly waits"},
    [OPTION_ROUNDS] = {.name = "rounds",
                       .argument = "N",
                       .help = "run the command at most this many times",
                       .fallback = "5"},
    [OPTION_OUTPUT] = {.name = "output",
                       .letter = 'o',
                       .argument = "FILE",
                       .help = "keep the last round's recording"},
    [OPTION_NO_WAIT] = {.name = "no-wait",
                        .help = "end a round with the command, even if it left processes running"},
    [OPTION_JSON] = {.name = "json", .help = "print one JSON object"},
    {0},
};

struct drill {
    const struct arguments *arguments;
    struct drill_search search;
    char *scratch;
    char *recording; /* of the last round */
    off_t input_start;
};

/* Every round must get the same input, so it is a file that we rewind, or nothing. */
static void prepare_input(struct drill *drill)
{
    struct stat status = {0};
    fstat(STDIN_FILENO, &status);
    if (S_ISREG(status.st_mode)) {
        drill->input_start = lseek(STDIN_FILENO, 0, SEEK_CUR);
        return;
    }
    if (S_ISFIFO(status.st_mode))
        notice("a pipe cannot be read twice, so the command gets no input; to give it some, use '< FILE'");
    int nothing = open("/dev/null", O_RDONLY);
    if (nothing > STDIN_FILENO) {
        dup2(nothing, STDIN_FILENO);
        close(nothing);
    }
}

static struct launch_result record_round(struct drill *drill)
{
    struct drill_search *search = &drill->search;
    struct round_plan plan = search->round_count ? search_plan(search) : (struct round_plan){0};
    bool needs_counter =
        search->event && strcasecmp(search->event, "wall") != 0 && strcasecmp(search->event, "cpu") != 0;
    if (drill->recording)
        unlink(drill->recording);
    free(drill->recording);
    drill->recording = xasprintf("%s/round-%u.pmcb", drill->scratch, search->round_count + 1);
    struct launch launch = {
        .command = drill->arguments->rest,
        .settings[SETTING_EVERY] = plan.every,
        .settings[SETTING_EXACT] = plan.exact,
        .settings[SETTING_EVENTS] = needs_counter ? search->event : NULL,
        .output = drill->recording,
        .leaves_daemons = drill->arguments->option[OPTION_NO_WAIT],
        .discards_output = true,
        .is_disposable = true,
    };
    lseek(STDIN_FILENO, drill->input_start, SEEK_SET);
    struct launch_result result = launch_record(&launch);
    free(plan.every);
    free(plan.exact);
    return result;
}

static bool run_round(struct drill *drill)
{
    struct launch_result result = record_round(drill);
    if (!result.stored)
        return false;
    struct profile *profile = profile_read(drill->recording, NULL);
    if (!profile)
        return false;
    while (signals_wait(0).si_signo)
        continue;
    if (signals_asked_to_stop()) {
        profile_free(profile);
        return fail("stopped in round %u, before a verdict", drill->search.round_count + 1);
    }
    if (result.status && drill->search.round_count == 0)
        notice("%s exited with status %d; going on with what it did until then", drill->arguments->rest[0],
               result.status);
    return search_add_round(&drill->search, profile, result.status);
}

static bool keep_recording(const struct drill *drill, const char *output)
{
    struct collection collection = {.output = output};
    collection_add(&collection, drill->recording, NULL);
    bool stored = collection_store(&collection);
    if (stored)
        collection_announce(&collection);
    collection_free(&collection);
    return stored;
}

static bool run_rounds(struct drill *drill, unsigned most)
{
    const struct arguments *arguments = drill->arguments;
    const struct drill_search *search = &drill->search;
    bool json = arguments->option[OPTION_JSON];
    notice("drill runs %s up to %u times and discards its output; whatever else it does, it does each time",
           arguments->rest[0], most);
    prepare_input(drill);
    while (search->verdict == VERDICT_OPEN && search->round_count < most) {
        if (!run_round(drill))
            return false;
        if (!json)
            drill_print_last_round(search, stdout);
    }
    (json ? drill_write_json : drill_print_verdict)(search, arguments->rest, stdout);
    fflush(stdout);
    const struct profile *last = search_last_round(search)->profile;
    for (size_t i = 0; i < last->notice_count; i++)
        if (last->notices[i].level != NOTICE_INFO && !last->notices[i].is_about_machine)
            notice("%s", last->notices[i].text);
    return !arguments->option[OPTION_OUTPUT] || keep_recording(drill, arguments->option[OPTION_OUTPUT]);
}

static bool check(const struct arguments *arguments, uint64_t *rounds)
{
    const char *const *given = arguments->option;
    if (arguments->operand_count || !arguments->rest_count)
        return fail("put the command to run after --, as in 'pmcb drill -- %s'",
                    arguments->operands[0] ?: "./app");
    if (given[OPTION_EVENT] && (!*given[OPTION_EVENT] || strchr(given[OPTION_EVENT], ',')))
        return fail("--event is '%s'; give one event, such as wall, cpu or page-faults", given[OPTION_EVENT]);
    return option_integer("rounds", given[OPTION_ROUNDS], 2, MAX_ROUNDS, rounds) &&
           (!given[OPTION_OUTPUT] || collection_check_output(given[OPTION_OUTPUT]));
}

static int run(const struct arguments *arguments)
{
    uint64_t rounds = USUAL_ROUNDS;
    if (!check(arguments, &rounds))
        return STATUS_ERROR;
    signals_capture();
    struct drill drill = {
        .arguments = arguments,
        .search.event = arguments->option[OPTION_EVENT],
        .scratch = directory_make_scratch(NULL),
    };
    bool worked = drill.scratch ? run_rounds(&drill, (unsigned)rounds)
                                : fail("cannot make a temporary directory: %s; set TMPDIR", strerror(errno));
    search_free(&drill.search);
    directory_remove(drill.scratch);
    free(drill.recording);
    free(drill.scratch);
    return worked ? STATUS_OK : STATUS_ERROR;
}

static const struct command_example examples[] = {
    {"pmcb drill -- ./app input.txt", "find the call path that takes the time"},
    {"pmcb drill --event page-faults -- ./app", "find the one that takes the page faults"},
    {"pmcb drill --json -o last.pmcb -- ./app < requests", "for a script, keeping the last recording"},
    {NULL, NULL},
};

const struct command drill_command = {
    .name = "drill",
    .summary = "rerun a command until the costliest call path is singled out",
    .usage = "[--event NAME] [options] -- COMMAND [ARGUMENT...]",
    .description =
        "Runs the command a few times. The first round samples. Each later round measures every call of the "
        "leading suspects and the rest more sparsely, until one call path is singled out or the cost proves "
        "to "
        "be spread.\n"
        "The command's standard output is discarded. Its standard input is rewound for each round if it is a "
        "file, and is empty otherwise. PMCB_ variables apply as they do to pmcb collect.",
    .options = options,
    .examples = examples,
    .max_operands = ANY_NUMBER,
    .rest = REST_SEPARATE,
    .run = run,
};
