#include "views/export.h"

static const struct export_format formats[] = {
    /* In the order of the help: html, perfetto, chrome, pprof, callgrind, folded. */
    {NULL, NULL, false, NULL},
};

const struct export_format *export_format_at(unsigned index)
{
    return formats[index].name ? &formats[index] : NULL;
}
