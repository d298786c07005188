/* The differential flame graph of `pmcb diff`, as one HTML file. */
#ifndef PMCB_HTML_DIFF_PAGE_H
#define PMCB_HTML_DIFF_PAGE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "views/diff/diff.h"

/* A call path of either side. Node 0 is the root, and a parent precedes its children. */
struct html_diff_node {
    uint32_t parent;
    const char *name, *short_name, *module; /* the root's are ignored */
    double old_self, new_self;
    double old_calls, new_calls;
    bool significant; /* the change of its self cost is beyond noise */
};

struct html_diff {
    const char *old_name, *new_name;
    const char *event;
    bool is_time;
    const struct html_diff_node *nodes;
    size_t node_count; /* at least 1 */
};

void html_write_diff(const struct html_diff *diff, FILE *out);
void diff_page_write(const struct diff *diff, FILE *out);

#endif
