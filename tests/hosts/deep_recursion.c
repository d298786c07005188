// Walks a 200,000-node list recursively on a thread with a 64 MiB stack.
// build: gcc
// status: 0
// calls: main=1 walker=1 walk=200000 at_bottom=1 summary=1
// stack: walker;summary
#include <pthread.h>
#include <stdio.h>

enum { NODES = 200000 };
static struct node {
    struct node *next;
    unsigned value;
} nodes[NODES];

static unsigned at_bottom(const struct node *last)
{
    return last->value;
}

__attribute__((noinline)) static unsigned walk(const struct node *node)
{
    unsigned below = node->next ? walk(node->next) : at_bottom(node);
    return below * 31u ^ node->value;
}

static void summary(unsigned hash)
{
    printf("hash %08x\n", hash);
}

static void *walker(void *head)
{
    summary(walk(head));
    return NULL;
}

int main(void)
{
    pthread_attr_t attr;
    pthread_t thread;
    for (int i = 0; i < NODES; i++)
        nodes[i] = (struct node){i + 1 < NODES ? &nodes[i + 1] : NULL, (unsigned)i * i};
    pthread_attr_init(&attr);
    pthread_attr_setstacksize(&attr, 64 << 20);
    if (pthread_create(&thread, &attr, walker, nodes))
        return 1;
    return pthread_join(thread, NULL);
}
