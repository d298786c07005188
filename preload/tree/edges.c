/*
 * The cache of edges. Each has two places, of which hooks try the first inline. A table is never
 * freed or shrunk while its thread lives, as an interrupted hook may still be looking at it.
 */
#include "aside.h"
#include "thread.h"
#include <string.h>

enum { FIRST_EDGES = 128, MOST_EDGES = 1 << 17, TABLES = 2 };

static size_t table_bytes(const struct thread *thread)
{
    return thread->edge_mask + sizeof(struct edge);
}

/* The key goes last, so that a handler never matches half an edge. */
static void store(struct edge *slot, const struct edge *edge)
{
    slot->key = 0;
    compiler_barrier();
    *slot = (struct edge){.calls = edge->calls, .from = edge->from, .step = edge->step};
    compiler_barrier();
    slot->key = edge->key;
}

static void place(struct edge *table, uint64_t mask, const struct edge *edge)
{
    size_t index = (edge_offset(edge->key, edge->from) & mask) / sizeof *edge;
    if (table[index].key)
        store(&table[index ^ 1], &table[index]);
    store(&table[index], edge);
}

static void grow(struct thread *thread, void *unused)
{
    size_t old_bytes = table_bytes(thread), bytes = 4 * old_bytes;
    struct edge *larger[TABLES] = {0}, **tables = thread->tree.edge_tables;
    (void)unused;
    thread->tree.edges_added = 0;
    for (int i = 0; i < TABLES; i++) {
        if (tables[i] && !(larger[i] = pool_allocate(bytes))) {
            pool_free(larger[0], bytes);
            return;
        }
    }
    for (int i = 0; i < TABLES; i++) {
        for (size_t k = 0; tables[i] && k < old_bytes / sizeof(struct edge); k++)
            if (tables[i][k].key)
                place(larger[i], bytes - sizeof(struct edge), &tables[i][k]);
        if (thread->edges == tables[i])
            thread->edges = larger[i];
        retire(thread, tables[i], old_bytes);
        tables[i] = larger[i];
    }
    thread->edge_mask = bytes - sizeof(struct edge);
}

void edges_add(struct thread *thread, struct edge edge)
{
    size_t capacity = table_bytes(thread) / sizeof edge;
    if (thread->nested) /* we may have interrupted this very function */
        return;
    if (++thread->tree.edges_added > capacity / 8 && capacity < MOST_EDGES)
        run_aside(thread, grow, NULL);
    place(thread->edges, thread->edge_mask, &edge);
}

static void add_second_table(struct thread *thread, void *unused)
{
    (void)unused;
    thread->tree.edge_tables[0] = pool_allocate(table_bytes(thread));
}

void edges_select(struct thread *thread, bool recording)
{
    struct edge **tables = thread->tree.edge_tables;
    if (!tables[recording])
        run_aside(thread, add_second_table, NULL);
    if (!tables[recording] ||
        (!tables[0] && thread->control.has_been_off)) /* one table has to serve for both */
        edges_forget(thread);
    thread->edges = tables[recording] ? tables[recording] : tables[1];
}

void edges_forget(struct thread *thread)
{
    for (int i = 0; i < TABLES; i++)
        for (size_t k = 0; thread->tree.edge_tables[i] && k < table_bytes(thread) / sizeof(struct edge); k++)
            thread->tree.edge_tables[i][k].key = 0;
    thread->tree.edges_added = 0;
}

bool edges_start(struct thread *thread)
{
    struct edge **tables = thread->tree.edge_tables;
    for (int i = 0; i < TABLES; i++)
        pool_free(tables[i], table_bytes(thread));
    thread->edge_mask = (FIRST_EDGES - 1) * sizeof(struct edge);
    thread->tree.edges_added = 0;
    tables[0] = NULL;
    return (thread->edges = tables[1] = pool_allocate(table_bytes(thread)));
}
