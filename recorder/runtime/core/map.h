/* Hash tables with linear probing, in memory that is private to the process. */
#pragma once

#include "core.h"

#pragma GCC visibility push(hidden)

/* A hash table. No key is 0, and a value of 0 means that there is none. */
struct map {
    u64 used, most_used, mask, shift;
    struct map_entry {
        u64 key, value;
    } entries[];
};

/* What every map starts as. */
extern struct map empty_map;

static inline u64 mix(u64 hash, u64 word) {
    u64 product = (hash ^ word) * 0x9e3779b97f4a7c15;
    return product << 31 | product >> 33;
}

/* Where the probe for `key` starts. Blocks lie multiples of 16 bytes apart, and the golden ratio
 * spreads such neighbours out so evenly that they seldom meet. */
static inline u64 map_home(const struct map *map, u64 key) {
    return (key >> 4 | key << 60) * 0x9e3779b97f4a7c15 >> map->shift;
}

/* The entry that has `key`, or else the empty one where it belongs. */
static inline struct map_entry *map_find(struct map *map, u64 key) {
    for (u64 place = map_home(map, key);; place = (place + 1) & map->mask) {
        struct map_entry *entry = &map->entries[place];
        u64 found = __atomic_load_n(&entry->key, __ATOMIC_RELAXED);
        if (found == key || !found) return entry;
    }
}

static inline bool map_is_full(const struct map *map) {
    return map->used >= map->most_used;
}

/* A larger copy, or NULL. */
struct map *map_grown(const struct map *map);
bool map_grow(struct map **map);
void map_clear(struct map **map);

/* The entry that has `key`, which is added if need be. NULL if there is no memory. */
static inline struct map_entry *map_entry(struct map **map, u64 key) {
    if (map_is_full(*map) && !map_grow(map)) return NULL;
    struct map_entry *entry = map_find(*map, key);
    (*map)->used += !entry->key;
    entry->key = key;
    return entry;
}

/* A child that is forked meanwhile finds no key with another's value. */
static inline void map_overwrite(struct map_entry *entry, struct map_entry new) {
    volatile struct map_entry *in_order = entry;
    in_order->value = 0;
    in_order->key = new.key;
    in_order->value = new.value;
}

/* Gives the value that `key` had. */
static inline u64 map_remove(struct map *map, u64 key) {
    struct map_entry *entries = map->entries;
    u64 gap = map_find(map, key) - entries, value = entries[gap].value;
    if (!entries[gap].key) return 0;
    /* Entries that a probe reaches only by way of the gap move into it. */
    for (u64 next = (gap + 1) & map->mask; entries[next].key; next = (next + 1) & map->mask) {
        if (((next - map_home(map, entries[next].key)) & map->mask) < ((next - gap) & map->mask)) continue;
        map_overwrite(&entries[gap], entries[next]);
        gap = next;
    }
    map_overwrite(&entries[gap], (struct map_entry){0, 0});
    map->used--;
    return value;
}

#pragma GCC visibility pop
