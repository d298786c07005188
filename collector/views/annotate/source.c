/* A function's source, with each line's share. */
#include "analysis/lines/lines.h"
#include "base/memory.h"
#include "views/annotate/annotate.h"
#include <string.h>

/* The spots of one file. */
struct excerpted_file {
    const char *name;
    const struct source_file *source; /* NULL if it was not found */
    const struct annotated_spot *spots, *end;
    uint32_t first_line; /* of the function, or 0 if that is in another file */
};

static void add_line(struct listing *listing, const struct excerpted_file *file, uint32_t line,
                     const struct annotated_spot *spot)
{
    listing_add(listing,
                (struct listed){spot, file->name, line, .text = source_file_line(file->source, line)});
}

/* Where the lines after the last cost end: at the function's closing brace, if that is near. */
static uint32_t last_line(const struct excerpted_file *file, uint32_t line, unsigned context)
{
    const char *head = source_file_line(file->source, file->first_line);
    size_t indent = strspn(head, " ");
    for (unsigned i = 0; i < context && line < file->source->line_count; i++, line++) {
        const char *text = source_file_line(file->source, line);
        size_t length = strlen(text);
        if (length && strspn(text, " ") <= indent &&
            (text[strspn(text, " ")] == '}' || text[length - 1] == '}'))
            break;
    }
    return line;
}

static void list_file(struct listing *listing, const struct excerpted_file *file)
{
    uint64_t context = file->source ? listing->annotator->context : 0, next = 0;
    if (file->source && file->first_line && file->first_line < file->spots->line) {
        add_line(listing, file, file->first_line, NULL);
        next = file->first_line + 1;
    }
    for (const struct annotated_spot *spot = file->spots; spot < file->end; spot++) {
        uint64_t from = spot->line > context ? spot->line - context : 1;
        if (spot->line >= file->first_line && from < file->first_line)
            from = file->first_line;
        if (file->source && next && from > next + 1)
            listing_add_remark(listing, "...");
        else if (file->source && next)
            from = next;
        for (; from < spot->line && from <= file->source->line_count; from++)
            add_line(listing, file, (uint32_t)from, NULL);
        add_line(listing, file, spot->line, spot);
        if (!file->source)
            continue;
        uint64_t to = spot + 1 < file->end ? spot->line + context : last_line(file, spot->line, context);
        for (next = spot->line + 1;
             next <= to && next <= file->source->line_count && (spot + 1 == file->end || next < spot[1].line);
             next++)
            add_line(listing, file, (uint32_t)next, NULL);
    }
}

static void explain_source(const struct listing *listing, const struct excerpted_file *file)
{
    const struct module_identity *module =
        profile_module_identity(listing->annotator->profile, listing->annotation->function);
    struct profile *profile = listing->annotator->profile;
    if (!file->source)
        profile_add_notice(profile, NOTICE_WARNING,
                           "%s is not here, so its lines have no text; give the directory of the source "
                           "with --source",
                           file->name);
    else if (file->end[-1].line > file->source->line_count ||
             (module && module->mtime && file->source->modified > module->mtime))
        profile_add_notice(profile, NOTICE_WARNING,
                           "%s was written after the program was built, so its lines may have moved; if it "
                           "differs, give the source as it was with --source",
                           file->source->path);
}

static bool explain_lack_of_lines(const struct annotator *annotator, const struct annotation *annotation)
{
    const char *label = annotator->labels[annotation->function];
    const struct function *function = &annotator->profile->functions[annotation->function];
    if (*function->file)
        return true;
    if (!function->address)
        return fail("%s has no code of its own in this recording; annotate one of its callers", label);
    char *advice = lines_advice(annotator->profile);
    notice("%s has no lines, since %s had no DWARF; use --asm, or %s", label, function->module, advice);
    free(advice);
    return false;
}

bool annotate_source(struct annotator *annotator, const struct annotation *annotation)
{
    const struct function *function = &annotator->profile->functions[annotation->function];
    const struct annotated_spot *spot = annotation->spots, *end = spot ? spot + annotation->spot_count : NULL;
    const struct annotated_spot *unplaced = spot != end && !spot->line ? spot++ : NULL;
    if (spot == end && !explain_lack_of_lines(annotator, annotation))
        return false;
    if (spot == end)
        profile_add_notice(annotator->profile, NOTICE_WARNING,
                           "no sample fell on a line of %s; record a longer run",
                           annotator->labels[annotation->function]);
    struct listing listing = listing_begin(annotator, annotation, ANNOTATE_LINES);
    while (spot != end) {
        bool is_own = strcmp(spot->file, function->file) == 0;
        struct excerpted_file file = {spot->file, source_files_open(&annotator->sources, spot->file), spot,
                                      spot, is_own ? function->line : 0};
        while (file.end < end && strcmp(file.end->file, file.name) == 0)
            file.end++;
        if (!is_own) {
            listing_add_remark(&listing, "");
            listing_add_remark(&listing, file.name);
        }
        list_file(&listing, &file);
        explain_source(&listing, &file);
        spot = file.end;
    }
    listing_finish(&listing, unplaced);
    return true;
}
