/* A hash table from 64-bit hashes to numbers. Among a million keys, two collide once in 2^24 tables. */
#ifndef PMCB_MAP_H
#define PMCB_MAP_H

#include "base/hash.h"
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct thread;

struct map {
    uint32_t mask, count;
    struct map_entry {
        uint64_t key, value;
    } entries[];
};

/* 0 if the key is missing. An empty map is NULL. */
uint32_t map_get(const struct map *map, uint64_t key);

/* These run aside. */
bool map_put(struct thread *thread, struct map **map, uint64_t key, uint32_t value);
void map_clear(struct map **map);

#endif
