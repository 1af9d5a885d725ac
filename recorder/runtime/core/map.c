/* Gives the hash tables of map.h their memory. */
#include <sys/mman.h>

#include "map.h"

/* While a map is small it is kept sparse, since each further probe is a branch that mispredicts. */
enum { FIRST_CAPACITY = 1024, LARGEST_SPARSE = 1 << 15 };

struct map empty_map = {.mask = 1, .shift = 63, .entries = {{0, 0}, {0, 0}}};

static u64 map_bytes(u64 capacity) {
    return sizeof(struct map) + capacity * sizeof(struct map_entry);
}

struct map *map_grown(const struct map *map) {
    u64 capacity = map != &empty_map ? 2 * (map->mask + 1) : FIRST_CAPACITY;
    struct map *grown = private_memory(map_bytes(capacity));
    if (!grown) return NULL;
    grown->used = map->used;
    grown->most_used = capacity <= LARGEST_SPARSE ? capacity / 4 : capacity / 2;
    grown->mask = capacity - 1;
    grown->shift = __builtin_clzll(grown->mask);
    for (const struct map_entry *entry = map->entries; entry <= map->entries + map->mask; entry++)
        if (entry->key) *map_find(grown, entry->key) = *entry;
    return grown;
}

/* In this order, since another thread may fork at any moment. */
static void replace(struct map **map, struct map *new) {
    struct map *old = *map;
    __atomic_store_n(map, new, __ATOMIC_RELEASE);
    if (old != &empty_map) KERNEL(munmap, old, map_bytes(old->mask + 1));
}

void map_clear(struct map **map) {
    replace(map, &empty_map);
}

bool map_grow(struct map **map) {
    struct map *grown = map_grown(*map);
    if (grown) replace(map, grown);
    return grown;
}
