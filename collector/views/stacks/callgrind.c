/* Callgrind's format, for callgrind_annotate and KCachegrind. It has callers and callees, but no paths. */
#include "base/tables.h"
#include "base/text.h"
#include "base/version.h"
#include "views/costs.h"
#include "views/stacks/stacks.h"
#include <inttypes.h>
#include <string.h>

/* Calls every function that has no caller, so that readers find its inclusive cost as they do the others'. */
#define ROOT_NAME "[all]"

struct writer {
    const struct profile *profile;
    FILE *out;
    char **labels;
    bool *is_named; /* for each function: its names were written, and its number now stands for them */
};

/* A path, as a call from one function to another. */
struct arc {
    uint32_t caller, callee, path;
};

static void write_costs(const struct writer *writer, uint32_t line, const uint64_t *costs)
{
    fprintf(writer->out, "%u", line);
    for (unsigned event = 0; event < writer->profile->event_count; event++)
        fprintf(writer->out, " %" PRIu64, costs[event]);
    fputc('\n', writer->out);
}

static void write_header(const struct writer *writer)
{
    const struct profile *profile = writer->profile;
    FILE *out = writer->out;
    fputs("# callgrind format\nversion: 1\ncreator: pmcb " PMCB_VERSION "\n", out);
    if (profile->process_count) {
        fprintf(out, "pid: %u\ncmd: ", profile->processes[0].pid);
        text_print(out, profile->processes[0].command);
        fputc('\n', out);
    }
    fputs("positions: line\nevents:", out);
    for (unsigned event = 0; event < profile->event_count; event++) {
        char *name = text_escape(profile->events[event].name);
        for (char *space = name; (space = strchr(space, ' '));)
            *space = '_';
        fprintf(out, " %s", name);
        free(name);
    }
    fputs("\nsummary:", out);
    for (unsigned event = 0; event < profile->event_count; event++)
        fprintf(out, " %" PRIu64,
                totals_of_program(&profile->totals, event) + totals_shim_to_export(&profile->totals, event));
    fputc('\n', out);
}

/* `keys` are the words for object, file and function, which differ for a callee. */
static void write_names(const struct writer *writer, const char *const keys[3], uint32_t index)
{
    const struct function *function = &writer->profile->functions[index];
    const char *names[] = {function->module_path, function->file, writer->labels[index]};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        fprintf(writer->out, "%s=(%u)", keys[i], index + 1);
        if (!writer->is_named[index]) {
            fputc(' ', writer->out);
            text_print(writer->out, *names[i] ? names[i] : "???");
        }
        fputc('\n', writer->out);
    }
    writer->is_named[index] = true;
}

static void write_placeholder(const struct writer *writer, const char *name)
{
    fprintf(writer->out, "\nob=???\nfl=???\nfn=%s\n", name);
}

/* Writes the calls that `caller` made, which start at `arc`, and returns the arc after them. */
static const struct arc *write_calls(const struct writer *writer, uint32_t caller, const struct arc *arc,
                                     const struct arc *end)
{
    const struct profile *profile = writer->profile;
    while (arc < end && arc->caller == caller) {
        uint32_t callee = arc->callee;
        uint64_t calls = 0, total[PROFILE_MAX_EVENTS] = {0};
        for (; arc < end && arc->caller == caller && arc->callee == callee; arc++) {
            const struct path *path = &profile->paths[arc->path];
            calls += path->costs.calls;
            for (unsigned event = 0; path->outermost && event < profile->event_count; event++)
                total[event] += path->costs.total[event];
        }
        write_names(writer, (const char *[]){"cob", "cfi", "cfn"}, callee);
        /* Readers take the cost of zero calls for the caller's own. */
        fprintf(writer->out, "calls=%" PRIu64 " %u\n", calls ?: 1, profile->functions[callee].line);
        write_costs(writer, caller == NO_INDEX ? 0 : profile->functions[caller].line, total);
    }
    return arc;
}

static int by_ends(const void *left, const void *right)
{
    const struct arc *a = left, *b = right;
    return ORDER(a->caller, b->caller) ?: ORDER(a->callee, b->callee);
}

static void write_functions(const struct writer *writer)
{
    const struct profile *profile = writer->profile;
    struct arc *arcs = xcalloc(profile->path_count, sizeof *arcs), *end = arcs;
    for (uint32_t index = 1; index < profile->path_count; index++) {
        const struct path *path = &profile->paths[index];
        if (path_is_used(profile, index))
            *end++ =
                (struct arc){path->parent == ROOT_PATH ? NO_INDEX : profile->paths[path->parent].function,
                             path->function, index};
    }
    SORT(arcs, (size_t)(end - arcs), by_ends);
    const struct arc *arc = arcs;
    for (uint32_t index = 0; index < profile->function_count; index++) {
        fputc('\n', writer->out);
        write_names(writer, (const char *[]){"ob", "fl", "fn"}, index);
        write_costs(writer, profile->functions[index].line, profile->functions[index].costs.self);
        arc = write_calls(writer, index, arc, end);
    }
    write_placeholder(writer, ROOT_NAME);
    write_calls(writer, NO_INDEX, arc, end);
    free(arcs);
}

bool callgrind_write(const struct export_request *request, FILE *out)
{
    const struct profile *profile = request->profile;
    struct writer writer = {profile, out, labels_make(profile, LABELS_FULL),
                            xcalloc(profile->function_count, sizeof(bool))};
    uint64_t shim[PROFILE_MAX_EVENTS] = {0};
    for (unsigned event = 0; event < profile->event_count; event++)
        shim[event] = totals_shim_to_export(&profile->totals, event);
    write_header(&writer);
    write_functions(&writer);
    write_placeholder(&writer, SHIM_NAME);
    write_costs(&writer, 0, shim);
    write_placeholder(&writer, UNPLACED_NAME);
    write_costs(&writer, 0, profile->totals.unplaced);
    free(writer.is_named);
    labels_free(writer.labels);
    return true;
}
