#include "base/aside.h"
#include "state/thread.h"
#include <string.h>

enum { FIRST_EDGES = 64, MOST_EDGES = 1 << 18, OFF = 0, ON = 1 };

static size_t table_bytes(uint32_t capacity)
{
    return capacity * sizeof(struct edge);
}

static size_t index_bytes(uint32_t capacity)
{
    return 2 * (size_t)capacity * sizeof(struct edge_entry);
}

static void enter_in_index(struct edge_entry *index, uint32_t mask, const struct edge *table,
                           struct edge_entry entry)
{
    const struct edge *edge = &table[entry.edge / sizeof *edge];
    uint32_t slot = edge_hash(entry.parent, edge->key, edge->distance) & mask;
    while (index[slot].edge)
        slot = (slot + 1) & mask;
    index[slot].parent = entry.parent;
    compiler_barrier(); /* a handler must not find half an entry */
    index[slot].edge = entry.edge;
}

static void grow(struct thread *thread, void *unused)
{
    struct edges *edges = &thread->edges;
    uint32_t capacity = 4 * edges->capacity;
    struct edge_entry *index = pool_allocate(index_bytes(capacity));
    struct edge *larger[] = {edges->tables[OFF] ? pool_allocate(table_bytes(capacity)) : NULL,
                             pool_allocate(table_bytes(capacity))};
    (void)unused;
    if (!index || !larger[ON] || (edges->tables[OFF] && !larger[OFF])) {
        pool_free(index, index_bytes(capacity));
        pool_free(larger[OFF], table_bytes(capacity));
        pool_free(larger[ON], table_bytes(capacity));
        return;
    }
    for (uint32_t slot = 0; slot <= edges->index_mask; slot++)
        if (edges->index[slot].edge)
            enter_in_index(index, 2 * capacity - 1, edges->tables[ON], edges->index[slot]);
    for (int i = OFF; i <= ON; i++) {
        if (!larger[i])
            continue;
        memcpy(larger[i], edges->tables[i], table_bytes(edges->count));
        if (edges->in_use == (uint8_t *)edges->tables[i])
            edges->in_use = (uint8_t *)larger[i];
        retire(thread, edges->tables[i], table_bytes(edges->capacity));
        edges->tables[i] = larger[i];
    }
    retire(thread, edges->index, index_bytes(edges->capacity));
    edges->index = index;
    edges->index_mask = 2 * capacity - 1;
    edges->capacity = capacity;
}

uint32_t edges_add(struct thread *thread, struct edge edge)
{
    struct edges *edges = &thread->edges;
    /* A handler may have interrupted this very function. */
    if (thread->nested || (!thread->lane->recording && !edges->tables[OFF]))
        return 0;
    if (edges->count == edges->capacity && edges->capacity < MOST_EDGES)
        run_aside(thread, grow, NULL);
    if (edges->count == edges->capacity)
        edges_forget(thread);

    uint32_t offset = (uint32_t)table_bytes(edges->count);
    edges->tables[ON][edges->count] = edge;
    edge.calls = &edges->uncounted;
    if (edges->tables[OFF])
        edges->tables[OFF][edges->count] = edge;
    edges->count++;
    enter_in_index(edges->index, edges->index_mask, edges->tables[ON],
                   (struct edge_entry){thread->top->node, offset});
    return link_into(offset);
}

static void add_table_for_off(struct thread *thread, void *unused)
{
    struct edges *edges = &thread->edges;
    (void)unused;
    edges->tables[OFF] = pool_allocate(table_bytes(edges->capacity));
    for (uint32_t i = 0; edges->tables[OFF] && i < edges->count; i++) {
        edges->tables[OFF][i] = edges->tables[ON][i];
        edges->tables[OFF][i].calls = &edges->uncounted;
    }
}

void edges_select(struct thread *thread, bool recording)
{
    struct edges *edges = &thread->edges;
    if (!edges->tables[recording])
        run_aside(thread, add_table_for_off, NULL);
    if (edges->tables[recording])
        edges->in_use = (uint8_t *)edges->tables[recording];
    else
        edges_forget(thread);
}

static void forget(struct thread *thread, void *unused)
{
    struct edges *edges = &thread->edges;
    (void)unused;
    memset(edges->index, 0, index_bytes(edges->capacity));
    edges->count = 1;
    edges->epoch++;
    stack_forget_links(thread->top);
}

void edges_forget(struct thread *thread)
{
    run_aside(thread, forget, NULL);
}

bool edges_start(struct thread *thread)
{
    struct edges *edges = &thread->edges;
    pool_free(edges->tables[OFF], table_bytes(edges->capacity));
    pool_free(edges->tables[ON], table_bytes(edges->capacity));
    pool_free(edges->index, index_bytes(edges->capacity));
    *edges = (struct edges){
        .index = pool_allocate(index_bytes(FIRST_EDGES)),
        .index_mask = 2 * FIRST_EDGES - 1,
        .count = 1,
        .capacity = FIRST_EDGES,
        .tables = {NULL, pool_allocate(table_bytes(FIRST_EDGES))},
    };
    edges->in_use = (uint8_t *)edges->tables[ON];
    return edges->index && edges->in_use;
}
