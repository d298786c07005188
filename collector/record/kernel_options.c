#include "record/kernel_options.h"

#include "base/error.h"

bool kernel_options_open(const struct kernel_options *options, const struct live_run *run,
                         uint64_t timeline_bytes, const struct account *owner, struct tracing **tracing)
{
    *tracing = NULL;
    if (!options->traces)
        return true;
    struct tracing_options request = {
        .run_file = live_run_path(run),
        .run_id = live_run_id(run),
        .timeline_bytes = timeline_bytes,
        .owner = account_uid(owner),
        .group = account_gid(owner),
        .events = options->events,
        .functions = options->functions,
    };
    bool is_bad_input;
    failures_hold();
    *tracing = tracing_open(&request, &is_bad_input);
    const char *cause = failures_release();
    if (is_bad_input)
        return fail("%s", cause);
    if (!*tracing && (!options->is_quiet || options->events || options->functions))
        notice("recording without kernel events: %s", cause);
    return true;
}
