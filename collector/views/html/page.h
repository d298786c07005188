/*
 * One self-contained HTML file: the sources in page/, and JSON objects for them to show. The objects are
 * stored compressed and in base64, so no text of the user's is ever parsed as HTML. page/data.js has their
 * schema, which is private to these files.
 */
#ifndef PMCB_HTML_PAGE_H
#define PMCB_HTML_PAGE_H

#include "base/json.h"

/* An object that the page unpacks by itself, when it is first needed. */
struct page_part {
    struct json json; /* inside the object */
    const char *id;
    char *data;
    size_t size;
};

/* Write the parts between these two. Every page has one called "data". */
void page_begin(FILE *out);
void page_end(FILE *out);

/* `part` must not move until page_part_write() has written and freed it. */
void page_part_begin(struct page_part *part, const char *id);
void page_part_write(struct page_part *part, FILE *out);

/* Adds users' text, with control characters and invalid bytes spelled out as in the terminal. */
void page_text(struct json *json, const char *key, const char *text);

#endif
