/* Folded stacks, as flamegraph.pl and speedscope read them: "main;load 1234". */
#include "base/memory.h"
#include "base/progress.h"
#include "base/text.h"
#include "views/costs.h"
#include "views/stacks/stacks.h"
#include <inttypes.h>
#include <string.h>

/* A semicolon would end the frame, and a number after a last space would be taken for a count. */
static void make_foldable(char **label)
{
    char *safe = text_escape(*label);
    for (char *semicolon = safe; (semicolon = strchr(semicolon, ';'));)
        *semicolon = ':';
    for (char *space = safe; (space = strchr(space, ' ')); space++)
        if (space == safe || space[1 + strspn(space + 1, "0123456789. ")] == '\0')
            *space = '_';
    free(*label);
    *label = safe;
}

static void write_line(FILE *out, const char *stack, uint64_t cost)
{
    if (cost)
        fprintf(out, "%s %" PRIu64 "\n", stack, cost);
}

bool folded_write(const struct export_request *request, FILE *out)
{
    const struct profile *profile = request->profile;
    char **labels = labels_make(profile, LABELS_FULL);
    for (char **label = labels; *label; label++)
        make_foldable(label);
    progress_begin_writing(out, profile->path_count);
    for (uint32_t path = 1; path < profile->path_count && !ferror(out); path++) {
        progress_update(path);
        uint64_t cost = profile->paths[path].costs.self[request->event];
        if (cost == 0)
            continue;
        char *stack = path_text(profile, path, labels, ";");
        write_line(out, stack, cost);
        free(stack);
    }
    progress_end();
    write_line(out, SHIM_NAME, totals_shim_to_export(&profile->totals, request->event));
    write_line(out, UNPLACED_NAME, profile->totals.unplaced[request->event]);
    labels_free(labels);
    return true;
}
