#include "views/export.h"
#include "views/html/html.h"
#include "views/stacks/stacks.h"
#include "views/trace/trace.h"

static const struct export_format formats[] = {
    /* In the order of the help: html, perfetto, chrome, pprof, callgrind, folded. */
    {"html", ".html", false, html_write},
    {"perfetto", ".pftrace", true, perfetto_write},
    {"chrome", ".json", false, chrome_write},
    {"pprof", ".pb.gz", true, pprof_write},
    {"callgrind", ".callgrind", false, callgrind_write},
    {"folded", ".folded", false, folded_write},
    {NULL, NULL, false, NULL},
};

const struct export_format *export_format_at(unsigned index)
{
    return formats[index].name ? &formats[index] : NULL;
}
