/* The shim's allocator (aside.h): the program's own may be instrumented, or locked by the caller. */
#include "base/aside.h"
#include "common/counter_page.h"
#include "common/system.h"
#include <string.h>

enum { SMALLEST_SHIFT = 5, LARGEST_SHIFT = 15, SLAB_BYTES = 256 << 10 };

/* Each change is a single store, so a fork at any moment leaves the child a usable pool. */
static void *free_blocks[LARGEST_SHIFT + 1];
static struct slab {
    size_t used;
} * slab;

static unsigned size_class(size_t size)
{
    return size <= 1 << SMALLEST_SHIFT ? SMALLEST_SHIFT : 64 - (unsigned)__builtin_clzl(size - 1);
}

static void *carve(size_t size)
{
    if (!slab || slab->used + size > SLAB_BYTES) {
        struct slab *fresh = map_memory(SLAB_BYTES);
        if (!fresh)
            return NULL;
        fresh->used = 64;
        slab = fresh;
    }
    /* Blocks of different threads never share a cache line. */
    slab->used += most(size, 64);
    return (uint8_t *)slab + slab->used - most(size, 64);
}

void *pool_allocate(size_t size)
{
    unsigned class = size_class(size);
    void *block;
    if (class > LARGEST_SHIFT)
        return map_memory(size);
    process_lock();
    if ((block = free_blocks[class]))
        free_blocks[class] = *(void **)block;
    else
        block = carve((size_t)1 << class);
    process_unlock();
    return block ? memset(block, 0, size) : NULL;
}

void pool_free(void *block, size_t size)
{
    unsigned class = size_class(size);
    if (class > LARGEST_SHIFT || !block) {
        unmap_memory(block, size);
        return;
    }
    process_lock();
    *(void **)block = free_blocks[class];
    compiler_barrier();
    free_blocks[class] = block;
    process_unlock();
}

char *pool_copy_text(const char *text, size_t length)
{
    char *copy = pool_allocate(length + 1);
    return copy ? memcpy(copy, text, length) : NULL;
}
