#include "views/html/diff_page.h"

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
