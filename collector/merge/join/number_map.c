#include "merge/join/state.h"

uint32_t map_get(const struct number_map *map, uint32_t first, uint32_t module, uint64_t address)
{
    uint32_t key = frame_tree_find(&map->keys, (struct tree_frame){first, module, 0, address});
    return key ? map->values[key - 1] : 0;
}

void map_add(struct number_map *map, uint32_t first, uint32_t module, uint64_t address, uint32_t value)
{
    if (frame_tree_intern(&map->keys, (struct tree_frame){first, module, 0, address}) > map->count)
        *APPEND(map->values, map->count) = value;
}

void map_replace(struct number_map *map, uint32_t first, uint32_t module, uint64_t address, uint32_t value)
{
    map_add(map, first, module, address, value);
    map->values[frame_tree_find(&map->keys, (struct tree_frame){first, module, 0, address}) - 1] = value;
}

void map_free(struct number_map *map)
{
    frame_tree_free(&map->keys);
    free(map->values);
}
