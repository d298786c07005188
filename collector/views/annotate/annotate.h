/* The views of `pmcb annotate`. Each shows one function, as a table, as CSV or as an element of a JSON array.
 */
#ifndef PMCB_VIEWS_ANNOTATE_H
#define PMCB_VIEWS_ANNOTATE_H

#include "analysis/lines/annotation.h"
#include "analysis/lines/source_file.h"
#include "base/json.h"
#include "base/table.h"

struct annotator {
    struct profile *profile; /* gets notices */
    char **labels;           /* for each function */
    struct source_files sources;
    unsigned context; /* lines or instructions shown around one that has a cost */
    bool csv;
    struct json *json; /* or NULL */
    FILE *out;
    size_t shown; /* functions so far */
};

/* These fail, with advice, if there is nothing to show the costs beside. */
bool annotate_source(struct annotator *annotator, const struct annotation *annotation);
bool annotate_instructions(struct annotator *annotator, const struct annotation *annotation);

/* A line or an instruction. */
struct listed {
    const struct annotated_spot *spot; /* NULL if it has no cost */
    const char *file;
    uint32_t line;
    uint64_t address;
    const char *text;
};

/* What the two views share: the heading, the columns, and a last row for the cost that has no place. */
struct listing {
    struct annotator *annotator;
    const struct annotation *annotation;
    enum annotation_unit unit;
    struct table *table;
};

struct listing listing_begin(struct annotator *annotator, const struct annotation *annotation,
                             enum annotation_unit unit);
void listing_add(struct listing *listing, struct listed row);
void listing_add_remark(struct listing *listing, const char *text); /* for people only */
void listing_finish(struct listing *listing, const struct annotated_spot *unplaced);

#endif
