/*
 * One self-contained HTML file: the sources in page/, and a JSON object for them to show. The object is
 * stored compressed and in base64, so no text of the user's is ever parsed as HTML. page/data.js has its
 * schema, which is private to these files.
 */
#ifndef PMCB_HTML_PAGE_H
#define PMCB_HTML_PAGE_H

#include "base/json.h"

struct page {
    struct json json; /* inside the object */
    char *data;
    size_t data_size;
};

/* `kind` is "profile" or "diff". `page` must not move until page_finish() has written and freed it. */
void page_begin(struct page *page, const char *kind);
void page_finish(struct page *page, FILE *out);

/* Adds users' text, with control characters and invalid bytes spelled out as in the terminal. */
void page_text(struct json *json, const char *key, const char *text);

#endif
