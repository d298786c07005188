#include "record/gather.h"

#include "base/memory.h"
#include "record/binary.h"
#include "record/collection.h"
#include "record/directory.h"
#include "record/explain.h"
#include "record/follow.h"
#include "record/leftovers.h"
#include <errno.h>
#include <string.h>
#include <unistd.h>

/* The usual mistake is a command without "--" before it. */
static bool check_input(const char *path)
{
    char program[PATH_MAX];
    int error = access(path, F_OK) == 0 ? 0 : errno;
    if (binary_find(path, program) && (error || strchr(path, '/'))) {
        enum binary_kind kind = binary_inspect(program).kind;
        if (kind == BINARY_ELF || kind == BINARY_SCRIPT)
            return fail("%s is a program, not a recording; to profile it, run 'pmcb-collect -- %s'", path,
                        path);
    }
    return !error || fail("cannot read %s: %s; name a directory that the shim recorded into, or a .pmcb file",
                          path, strerror(error));
}

static void tell_of_snapshot(const struct gather *gather, size_t going)
{
    const char *advice = gather->follows ? "" : "; --follow waits for the end";
    if (going == 1)
        notice("the run is still going, so this is a snapshot%s", advice);
    else if (going)
        notice("%zu runs are still going, so this is a snapshot%s", going, advice);
}

/* `working` is the input if that is a working directory, or NULL. */
static bool store(const struct gather *gather, const char *const *inputs, const char *working)
{
    const struct kernel_options *kernel = &gather->kernel;
    struct collection collection = {.output = gather->output};
    bool stored = !kernel->file || collection_add_trace(&collection, kernel->file, kernel->clock);
    for (; stored && *inputs; inputs++)
        collection_add(&collection, *inputs, NULL);
    stored = stored && collection_store(&collection);
    if (stored) {
        for (size_t i = 0; i < collection.notice_count; i++)
            notice("%s", collection.notices[i]);
        if (collection.merged.unread_files)
            explain_damage(gather->output);
        tell_of_snapshot(gather, collection.going);
        if (working && !collection.going) {
            notice("recovered the run that an earlier collector left in %s", working);
            collection_remove_working(&collection, working);
        }
        if (gather->announces || collection.merged.runs > 1)
            collection_announce(&collection);
    }
    collection_free(&collection);
    return stored;
}

static bool gather_inputs(const struct gather *gather, const char *const *inputs, const char *working)
{
    for (const char *const *input = inputs; *input; input++)
        if (!check_input(*input))
            return false;
    return collection_check_output(gather->output) &&
           (!gather->follows || follow_runs(inputs, &gather->kernel)) && store(gather, inputs, working);
}

bool gather_recordings(const struct gather *gather)
{
    tracing_clear_abandoned();
    leftovers_clear();
    if (gather->inputs[0])
        return gather_inputs(gather, gather->inputs, NULL);
    bool is_working = false;
    char *found = directory_find_default(&is_working);
    if (!found && !gather->kernel.file)
        return fail("there is no %s here; name the directory that the shim recorded into, or run "
                    "'pmcb-collect -- COMMAND'",
                    setting_table[SETTING_DIR].fallback);
    bool stored = gather_inputs(gather, (const char *[]){found, NULL}, is_working ? found : NULL);
    free(found);
    return stored;
}
