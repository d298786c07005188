#include "views/html/diff_page.h"

#include <math.h>

#include "base/memory.h"
#include "views/html/page.h"

static void write_node(struct json *json, const struct html_diff_node *node, bool is_root)
{
    json_begin_object(json, NULL);
    json_int(json, "parent", is_root ? -1 : (int64_t)node->parent);
    page_text(json, "name", is_root ? "all" : node->name);
    page_text(json, "shortName", is_root ? "all" : node->short_name);
    page_text(json, "module", is_root ? "" : node->module);
    json_double(json, "oldSelf", node->old_self);
    json_double(json, "newSelf", node->new_self);
    json_double(json, "oldCalls", node->old_calls);
    json_double(json, "newCalls", node->new_calls);
    json_bool(json, "significant", node->significant);
    json_end_object(json);
}

void html_write_diff(const struct html_diff *diff, FILE *out)
{
    struct page_part part;
    struct json *json = &part.json;
    page_begin(out);
    page_part_begin(&part, "data");
    json_string(json, "kind", "diff");
    page_text(json, "oldName", diff->old_name);
    page_text(json, "newName", diff->new_name);
    json_begin_object(json, "event");
    page_text(json, "name", diff->event);
    json_bool(json, "isTime", diff->is_time);
    json_end_object(json);
    json_begin_array(json, "nodes");
    for (size_t i = 0; i < diff->node_count; i++)
        write_node(json, &diff->nodes[i], i == 0);
    json_end_array(json);
    page_part_write(&part, out);
    page_end(out);
}

void diff_page_write(const struct diff *diff, FILE *out)
{
    const struct comparison *comparison = diff->comparison;
    struct html_diff_node *nodes = xcalloc(comparison->path_count, sizeof *nodes);
    for (size_t i = 1; i < comparison->path_count; i++) {
        const struct compared_path *path = &comparison->paths[i];
        const struct compared_function *function = &comparison->functions[path->function];
        nodes[i] = (struct html_diff_node){
            .parent = path->parent,
            .name = function->name,
            .short_name = function->short_name,
            .module = function->module,
            .old_self = path->change.cost[OLD],
            .new_self = path->change.cost[NEW],
            .old_calls = path->change.calls[OLD],
            .new_calls = path->change.calls[NEW],
            /* A change that is spread over many paths shows only in their sum. */
            .significant =
                path->change.verdict != VERDICT_SAME ||
                (function->change.verdict != VERDICT_SAME && function->change.net * path->change.net > 0 &&
                 fabs(path->change.net) > path->change.sampling_error),
        };
    }
    html_write_diff(&(struct html_diff){.old_name = diff->names[OLD],
                                        .new_name = diff->names[NEW],
                                        .event = comparison->event->name,
                                        .is_time = comparison->event->is_time,
                                        .nodes = nodes,
                                        .node_count = comparison->path_count},
                    out);
    free(nodes);
}
