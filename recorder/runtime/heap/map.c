/* Hash tables with linear probing, in memory that is private to the process. */
#include <sys/mman.h>

#include "heap.h"

/* While a map is small it is kept sparse, since each further probe is a branch that mispredicts. */
enum { FIRST_CAPACITY = 1024, LARGEST_SPARSE = 1 << 15 };

struct map empty_map = {.mask = 1, .shift = 63, .entries = {{0, 0}, {0, 0}}};

void *private_memory(u64 bytes) {
    long address =
        KERNEL(mmap, NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return failed(address) ? NULL : (void *)address;
}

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

void map_clear(struct map **map) {
    if (*map != &empty_map) KERNEL(munmap, *map, map_bytes((*map)->mask + 1));
    *map = &empty_map;
}

bool map_grow(struct map **map) {
    struct map *grown = map_grown(*map);
    if (!grown) return false;
    map_clear(map);
    *map = grown;
    return true;
}
