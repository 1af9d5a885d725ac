/* Hash tables with linear probing, in memory that is private to the process. */
#include <sys/mman.h>

#include "heap.h"

enum { FIRST_CAPACITY = 1024 };

struct map empty_map = {.entries = {{0, 0}}};

void *private_memory(u64 bytes) {
    long address =
        KERNEL(mmap, NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return failed(address) ? NULL : (void *)address;
}

static u64 map_bytes(u64 capacity) {
    return sizeof(struct map) + capacity * sizeof(struct map_entry);
}

bool map_is_full(const struct map *map) {
    return map->used >= map->mask / 2;
}

struct map *map_grown(const struct map *map) {
    u64 capacity = map->mask ? 2 * (map->mask + 1) : FIRST_CAPACITY;
    struct map *grown = private_memory(map_bytes(capacity));
    if (!grown) return NULL;
    grown->used = map->used;
    grown->mask = capacity - 1;
    for (const struct map_entry *entry = map->entries; entry <= map->entries + map->mask; entry++)
        if (entry->key) *map_find(grown, entry->key) = *entry;
    return grown;
}

void map_clear(struct map **map) {
    if (*map != &empty_map) KERNEL(munmap, *map, map_bytes((*map)->mask + 1));
    *map = &empty_map;
}

struct map_entry *map_entry(struct map **map, u64 key) {
    if (map_is_full(*map)) {
        struct map *grown = map_grown(*map);
        if (!grown) return NULL;
        map_clear(map);
        *map = grown;
    }
    struct map_entry *entry = map_find(*map, key);
    (*map)->used += !entry->key;
    entry->key = key;
    return entry;
}

u64 map_remove(struct map *map, u64 key) {
    struct map_entry *entries = map->entries;
    u64 gap = map_find(map, key) - entries, value = entries[gap].value;
    if (!entries[gap].key) return 0;
    /* Entries that a probe reaches only by way of the gap move into it. */
    for (u64 next = (gap + 1) & map->mask; entries[next].key; next = (next + 1) & map->mask) {
        if (((next - map_home(entries[next].key)) & map->mask) < ((next - gap) & map->mask)) continue;
        entries[gap] = entries[next];
        gap = next;
    }
    entries[gap] = (struct map_entry){0, 0};
    map->used--;
    return value;
}
