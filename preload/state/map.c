#include "state/map.h"
#include "state/thread.h"

enum { FIRST_CAPACITY = 64 };

static size_t map_bytes(size_t capacity)
{
    return sizeof(struct map) + capacity * sizeof(struct map_entry);
}

static uint32_t slot_of(const struct map *map, uint64_t key)
{
    uint32_t slot = (uint32_t)key & map->mask;
    while (map->entries[slot].value && map->entries[slot].key != key)
        slot = (slot + 1) & map->mask;
    return slot;
}

uint32_t map_get(const struct map *map, uint64_t key)
{
    return map ? (uint32_t)map->entries[slot_of(map, key)].value : 0;
}

static bool grow(struct thread *thread, struct map **map)
{
    struct map *old = *map;
    uint32_t capacity = old ? 4 * (old->mask + 1) : FIRST_CAPACITY;
    struct map *larger = pool_allocate(map_bytes(capacity));
    if (!larger)
        return false;
    larger->mask = capacity - 1;
    if (old) {
        larger->count = old->count;
        for (uint32_t i = 0; i <= old->mask; i++)
            if (old->entries[i].value)
                larger->entries[slot_of(larger, old->entries[i].key)] = old->entries[i];
        retire(thread, old, map_bytes(old->mask + 1));
    }
    *map = larger;
    return true;
}

bool map_put(struct thread *thread, struct map **map, uint64_t key, uint32_t value)
{
    if ((!*map || (*map)->count > (*map)->mask / 4 * 3) && !grow(thread, map))
        return false;
    (*map)->entries[slot_of(*map, key)] = (struct map_entry){key, value};
    (*map)->count++;
    return true;
}

void map_clear(struct map **map)
{
    if (*map)
        pool_free(*map, map_bytes((*map)->mask + 1));
    *map = NULL;
}
