/* pmcb export */
#include "base/memory.h"
#include "base/output.h"
#include "commands/reading.h"
#include "views/html/html.h"
#include "views/stacks/stacks.h"
#include "views/trace/trace.h"
#include <string.h>
#include <unistd.h>

enum { FORMAT, OUTPUT, EVENT, MIN_DURATION, SELECTION, OPTION_COUNT = SELECTION + SELECTION_COUNT };

static const struct export_format {
    const char *name;
    const char *suffix; /* an output file that ends in it needs no --format */
    bool is_binary;     /* never written to a terminal */
    bool has_timeline;
    export_writer *write;
} formats[] = {
    {"html", ".html", false, true, html_write},
    {"perfetto", ".pftrace", true, true, perfetto_write},
    {"chrome", ".json", false, true, chrome_write},
    {"pprof", ".pb.gz", true, false, pprof_write},
    {"callgrind", ".callgrind", false, false, callgrind_write},
    {"folded", ".folded", false, false, folded_write},
};

static const char *format_name(unsigned index)
{
    return index < COUNT_OF(formats) ? formats[index].name : NULL;
}

static const struct command_option options[OPTION_COUNT + 1] = {
    [FORMAT] = {.name = "format",
                .argument = "FORMAT",
                .help = "what to write",
                .fallback = "from the output's suffix",
                .choice = format_name},
    [OUTPUT] = {.name = "output",
                .letter = 'o',
                .argument = "FILE",
                .help = "where to write it; - is stdout",
                .fallback = "stdout, unless that is a terminal"},
    [EVENT] = {.name = "event",
               .letter = 'e',
               .argument = "NAME",
               .help = "the event that weighs folded stacks, and that html and pprof open with",
               .fallback = "wall"},
    [MIN_DURATION] = {.name = "min-duration",
                      .argument = "TIME",
                      .help = "leave shorter calls, regions and waits out of the timeline"},
    SELECTION_OPTIONS(SELECTION),
};

static const struct command_example examples[] = {
    {"pmcb export --format html -o profile.html",
     "a flame graph, tables and a timeline, in one page that needs no network"},
    {"pmcb export --format perfetto -o profile.pftrace",
     "the timeline, with the kernel's events, for the Perfetto UI"},
    {"pmcb export --format pprof -o profile.pb.gz && go tool pprof -top profile.pb.gz",
     "all events, for pprof"},
    {"pmcb export --format folded --event page-faults | flamegraph.pl > faults.svg",
     "a flame graph of page faults"},
    {NULL, NULL},
};

static bool ends_with(const char *text, const char *suffix)
{
    return strlen(text) >= strlen(suffix) && strcmp(text + strlen(text) - strlen(suffix), suffix) == 0;
}

static const struct export_format *choose_format(const char *const *given)
{
    if (given[FORMAT])
        return &formats[option_choice(&options[FORMAT], given[FORMAT])];
    for (unsigned i = 0; given[OUTPUT] && i < COUNT_OF(formats); i++)
        if (ends_with(given[OUTPUT], formats[i].suffix))
            return &formats[i];
    char *choices = option_list_choices(&options[FORMAT]);
    notice("export needs a format; add --format with %s", choices);
    free(choices);
    return NULL;
}

static bool check_output(const struct export_format *format, const char *path)
{
    bool is_stdout = !path || strcmp(path, "-") == 0;
    if (is_stdout && isatty(STDOUT_FILENO) && (!path || format->is_binary))
        return fail("%s is not meant for a terminal; add -o profile%s", format->name, format->suffix);
    return is_stdout || reading_check_output(path);
}

static bool read_min_duration(const struct export_format *format, const char *text, uint64_t *ns)
{
    if (text && !format->has_timeline)
        return fail("%s holds sums, so --min-duration does not apply; for what ran inside long calls, use "
                    "--slower-than",
                    format->name);
    return option_duration("min-duration", text, ns);
}

static bool write_export(const struct export_format *format, const struct export_request *request,
                         const char *path)
{
    struct output output;
    if (!output_open(&output, path ?: "-"))
        return false;
    if (format->write(request, output.file))
        return output_commit(&output);
    output_abandon(&output);
    return false;
}

static int run(const struct arguments *arguments)
{
    const char *const *given = arguments->option;
    const struct export_format *format = choose_format(given);
    uint64_t min_duration = 0;
    if (!format || !check_output(format, given[OUTPUT]) ||
        !read_min_duration(format, given[MIN_DURATION], &min_duration))
        return STATUS_ERROR;
    struct profile *profile = reading_open(arguments->operands[0], &given[SELECTION]);
    if (!profile)
        return STATUS_ERROR;
    struct selection selection = {0};
    reading_selection(&given[SELECTION], &selection);
    struct export_request request = {
        .profile = profile, .path = profile->file, .selection = &selection, .min_duration = min_duration};
    if (!reading_find_event(profile, given[EVENT], &request.event) ||
        !write_export(format, &request, given[OUTPUT])) {
        profile_free(profile);
        return STATUS_ERROR;
    }
    reading_close(profile);
    return STATUS_OK;
}

const struct command export_command = {
    .name = "export",
    .summary = "write a recording as a web page, or for another tool",
    .usage = "--format FORMAT [options] -o OUT [FILE]",
    .description =
        "Converts a recording (" DEFAULT_RECORDING " unless FILE is given). html is a page to explore in a "
        "browser. perfetto and chrome hold the timeline. pprof and callgrind hold every event by caller, and "
        "folded holds one event by call path, for flame graphs.\n"
        "OUT appears only once it is whole.",
    .options = options,
    .examples = examples,
    .max_operands = 1,
    .run = run,
};
