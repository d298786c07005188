/*
 * script COUNT: the duktape JavaScript engine builds, sorts, serialises and rewrites COUNT records.
 * With -DMARKERS, each phase is a region and starts with a mark, which also goes to trace_marker if allowed.
 */
#include "duktape.h"
#include "timer.h"

#ifdef MARKERS
#include <pmcb.h>
#else
#define pmcb_region_begin(name)
#define pmcb_region_end()
#define pmcb_mark(text)
#endif

static const struct {
    const char *name, *code;
} phases[] = {
    {"build", "var a = [], s = 1, m = {};"
              "for (var i = 0; i < count; i++) {"
              "  s = (s * 1103515245 + 12345) % 2147483648; a.push({id: i, k: 'k' + s, v: s % 1000}); }"},
    {"sort", "a.sort(function (x, y) { return x.v - y.v || x.id - y.id; });"},
    {"serialise", "a = JSON.parse(JSON.stringify(a));"},
    {"rewrite", "a.forEach(function (o) { m[o.k.replace(/[0-4]+/g, 'x')] = o.v; });"},
};

int main(int argc, char **argv)
{
    double start = seconds();
    duk_context *context = duk_create_heap_default();

    duk_push_int(context, (int)count_argument(argc, argv, 1, 600));
    duk_put_global_string(context, "count");
    for (size_t i = 0; i < sizeof phases / sizeof *phases; i++) {
        pmcb_mark(phases[i].name);
        pmcb_region_begin(phases[i].name);
        duk_eval_string_noresult(context, phases[i].code);
        pmcb_region_end();
    }
    duk_destroy_heap(context);
    printf("%.9f\n", seconds() - start);
}
