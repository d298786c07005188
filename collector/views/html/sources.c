#include "views/html/sources.h"

#include <stdlib.h>

struct sources sources_load(struct profile *profile)
{
    struct sources sources = {.profile = profile, .kernel = kernel_trace_load(profile)};
    sources.markers = markers_load(profile, sources.kernel);
    sources.waits = waits_load_by_thread(profile, sources.kernel);
    sources.lines = line_costs_read(profile);
    html_choose_paths(&sources);
    return sources;
}

void sources_free(struct sources *sources)
{
    free(sources->page_paths);
    free(sources->insides);
    if (sources->distributions)
        distributions_free(sources->distributions);
    line_costs_free(&sources->lines);
    waits_free(sources->waits);
    markers_free(sources->markers);
    kernel_trace_free(sources->kernel);
}
