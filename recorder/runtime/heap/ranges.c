/* The anonymous memory that the program has mapped, as a sorted array. */
#include "heap.h"

struct range *ranges;
u64 range_count;
static u64 capacity;

u64 first_range_after(u64 address) {
    u64 low = 0, high = range_count;
    while (low < high) {
        u64 middle = (low + high) / 2;
        if (ranges[middle].end <= address) low = middle + 1;
        else high = middle;
    }
    return low;
}

/* Not by `mremap`, since another thread may fork at any moment. */
static bool grow(void) {
    u64 bytes = capacity * sizeof *ranges, new_capacity = capacity ? 2 * capacity : PAGE_BYTES / sizeof *ranges;
    struct range *old = ranges, *new = private_memory(new_capacity * sizeof *ranges);
    if (!new) return false;
    copy_bytes(new, old, bytes);
    __atomic_store_n(&ranges, new, __ATOMIC_RELEASE);
    if (old) KERNEL(munmap, old, bytes);
    capacity = new_capacity;
    return true;
}

bool insert_range(struct range new) {
    if (range_count >= capacity && !grow()) return false;
    u64 place = first_range_after(new.start);
    for (u64 i = range_count++; i > place; i--) ranges[i] = ranges[i - 1];
    ranges[place] = new;
    return true;
}

void remove_range(u64 place) {
    for (; place + 1 < range_count; place++) ranges[place] = ranges[place + 1];
    range_count--;
}

bool cut_range(u64 start, u64 end, bool only_reserved, struct range *cut) {
    u64 place = first_range_after(start);
    while (only_reserved && place < range_count && ranges[place].start < end && ranges[place].site) place++;
    if (place == range_count || ranges[place].start >= end || start >= end) return false;
    struct range whole = *cut = ranges[place], rest = whole;
    if (whole.start < start) ranges[place].end = cut->start = start;
    else remove_range(place);
    rest.start = end;
    /* Without room for the rest, that is cut too. */
    if (end < whole.end && insert_range(rest)) cut->end = end;
    return true;
}

void mend_ranges(void) {
    u64 kept = 0;
    for (u64 i = 0, reached = 0; i < range_count; i++) {
        if (ranges[i].start < reached || ranges[i].end <= ranges[i].start) continue;
        reached = ranges[i].end;
        ranges[kept++] = ranges[i];
    }
    range_count = kept;
}
