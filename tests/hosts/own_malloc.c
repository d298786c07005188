// The program replaces malloc with a locked bump allocator and makes calls while
// holding its lock. Each worker counts the allocations made on its thread.
// build: gcc -fno-builtin
// status: 0
// calls: main=1 worker=4 make_node=8000
// stack: worker;make_node
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Alignas(16) char arena[256 << 20];
static size_t used;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local long allocations;

static void *carve(size_t size)
{
    if (size > sizeof arena || used + size + 32 > sizeof arena)
        return NULL;
    char *block = arena + used;
    used += 16 + (size + 15) / 16 * 16;
    memcpy(block, &size, sizeof size);
    return block + 16;
}

void *malloc(size_t size)
{
    pthread_mutex_lock(&lock);
    void *block = carve(size);
    pthread_mutex_unlock(&lock);
    allocations++;
    return block;
}

void free(void *block)
{
    (void)block;
}
void *calloc(size_t count, size_t size)
{
    return size && count > sizeof arena / size ? NULL : malloc(count * size);
}

void *realloc(void *old, size_t size)
{
    size_t old_size = old ? ((size_t *)old)[-2] : 0;
    void *block = malloc(size);
    if (block && old)
        memcpy(block, old, old_size < size ? old_size : size);
    return block;
}

static void *make_node(void)
{
    return malloc(24);
}

static void *worker(void *result)
{
    for (int i = 0; i < 2000; i++)
        free(make_node());
    *(long *)result = allocations;
    return NULL;
}

int main(void)
{
    pthread_t threads[4];
    long counts[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, worker, &counts[i]);
    for (int i = 0; i < 4; i++) {
        pthread_join(threads[i], NULL);
        printf("worker %d made %ld allocations\n", i, counts[i]);
    }
    return 0;
}
