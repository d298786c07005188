#include "views/report/wait_objects.h"
#include "base/arrays.h"
#include "base/tables.h"
#include "symbols/symbols.h"
#include "views/report/timeline.h"

enum { USUAL_OBJECT_ROWS = 15 };

struct object_row {
    uint32_t path;
    const struct wait_object *object;
    uint64_t time, count;
};

static int compare_holders(const struct wait_object *a, const struct wait_object *b)
{
    int order = ORDER(a->holder_depth, b->holder_depth);
    for (uint32_t i = 0; !order && i < a->holder_depth; i++)
        order = strcmp(a->holder[i], b->holder[i]);
    return order;
}

static int compare_subjects(const void *left, const void *right)
{
    const struct object_row *a = left, *b = right;
    return ORDER(a->path, b->path) ?: strcmp(a->object->name, b->object->name) ?: compare_holders(a->object, b->object);
}

static int compare_times(const void *left, const void *right)
{
    const struct object_row *a = left, *b = right;
    return ORDER(b->time, a->time) ?: compare_subjects(a, b);
}

/* The waits of a path are one row here, whoever ended them. */
static struct object_row *gather_rows(const struct waits *waits, size_t *count)
{
    struct object_row *rows = NULL;
    size_t all = 0;
    for (const struct wait_sum *sum = waits->sums; sum < END_OF(waits->sums, waits->count); sum++) {
        for (size_t i = 0; i < sum->objects.count; i++) {
            const struct wait_object *object = &sum->objects.items[i];
            *APPEND(rows, all) = (struct object_row){sum->path, object, object->time, object->count};
        }
    }
    SORT(rows, all, compare_subjects);
    *count = 0;
    for (size_t i = 0; i < all; i++) {
        if (*count && compare_subjects(&rows[*count - 1], &rows[i]) == 0) {
            rows[*count - 1].time += rows[i].time;
            rows[*count - 1].count += rows[i].count;
        } else {
            rows[(*count)++] = rows[i];
        }
    }
    SORT(rows, *count, compare_times);
    return rows;
}

static char *holder_text(const struct wait_object *object)
{
    char *text = xstrdup(object->holder_depth ? "" : "-");
    for (uint32_t i = 0; i < object->holder_depth; i++) {
        char *name = symbols_shorten(object->holder[i]), *before = text;
        text = xasprintf("%s%s%s", before, i ? " > " : "", name);
        free(before);
        free(name);
    }
    return text;
}

void wait_objects_print(const struct report *report, const struct waits *waits, FILE *out)
{
    size_t count, limit = report_limit(report, USUAL_OBJECT_ROWS);
    struct object_row *rows = gather_rows(waits, &count);
    if (!count)
        return;
    size_t shown = count < limit ? count : limit;
    bool has_holders = false;
    for (size_t i = 0; i < shown; i++)
        has_holders |= rows[i].object->holder_depth > 0;

    struct table *table = table_new();
    table_column(table, (struct column){.title = "time"});
    table_column(table, (struct column){.title = "waits", .dispensable = 1});
    table_column(table, (struct column){.title = "waiting for", .kind = COLUMN_PATH});
    table_column(table, (struct column){.title = "in", .kind = COLUMN_PATH});
    if (has_holders)
        table_column(table, (struct column){.title = "held by", .kind = COLUMN_PATH});
    for (const struct object_row *row = rows; row < END_OF(rows, shown); row++) {
        char *waiter = report_path_text(report, row->path, "-"), *holder = holder_text(row->object);
        table_row(table);
        table_text(table, format_ns((double)row->time).text);
        table_text(table, format_exact(row->count).text);
        table_text(table, row->object->name);
        table_text(table, waiter);
        if (has_holders)
            table_text(table, holder);
        free(waiter);
        free(holder);
    }
    fputc('\n', out);
    table_finish(table, out);
    report_say_left_out(report, shown, count, out);
    free(rows);
}

void wait_objects_write_json(const struct wait_objects *objects, struct json *json)
{
    if (!objects->count)
        return;
    json_begin_array(json, "objects");
    for (const struct wait_object *object = objects->items; object < END_OF(objects->items, objects->count);
         object++) {
        json_begin_object(json, NULL);
        json_string(json, "name", object->name);
        json_uint(json, "time", object->time);
        json_uint(json, "count", object->count);
        if (object->holder_depth) {
            json_begin_array(json, "holder");
            for (uint32_t i = 0; i < object->holder_depth; i++)
                json_string(json, NULL, object->holder[i]);
            json_end_array(json);
        }
        json_end_object(json);
    }
    json_end_array(json);
}
