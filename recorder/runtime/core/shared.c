/* Attaches the memory that is shared with the command, and hands out its heap and its slots.
 *
 * System V segments need no file descriptor, path or disk space, and a forked child keeps them.
 * Even untouched, a mapping counts against the program's limits, so each waits until it is needed.
 * By then the program may be another user, or in a sandbox. So one page of each is kept from the
 * start, as an anchor: widening a mapping takes no permission. */
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "core.h"

struct segment {
    u32 id;
    u64 bytes;
    /* At most one of the two is set. */
    char *anchor, *whole;
};

struct control *control;
u64 page_bytes;
static int control_id;
static struct segment heap[HEAP_SEGMENTS], slots[SLOT_SEGMENTS];

static char *attach(u32 id) {
    long address = KERNEL(shmat, id, NULL, 0);
    return failed(address) ? NULL : (char *)address;
}

static void drop_anchors(struct segment *segments, const struct segment_record *records, int count) {
    /* The largest first, so that the others fit in the gap that it leaves. */
    while (count--) {
        struct segment *segment = &segments[count];
        segment->id = records[count].id;
        segment->bytes = records[count].bytes;
        /* An emulator takes time for every page that is mapped. */
        segment->anchor = segment->bytes && !control->is_emulated ? attach(segment->id) : NULL;
        if (segment->anchor) KERNEL(munmap, segment->anchor + page_bytes, segment->bytes - page_bytes);
    }
}

/* Wants the lock. NULL if it cannot be had. */
static char *map_whole(struct segment *segment) {
    if (segment->whole || !segment->bytes) return segment->whole;
    look_for_unseen_filter();
    /* Forgotten first, since another thread may fork while it moves. */
    char *anchor = __atomic_exchange_n(&segment->anchor, NULL, __ATOMIC_SEQ_CST);
    long widened = anchor ? KERNEL(mremap, anchor, page_bytes, segment->bytes, MREMAP_MAYMOVE) : -1;
    char *whole = failed(widened) ? attach(segment->id) : (char *)widened;
    if (whole) KERNEL(madvise, whole, segment->bytes, MADV_DONTDUMP);
    else segment->anchor = anchor;
    __atomic_store_n(&segment->whole, whole, __ATOMIC_RELEASE);
    return whole;
}

void map_shared_memory_ahead(void) {
    /* These come to 85 MB. */
    enum { HEAP_SEGMENTS_AHEAD = 5 };
    bool may_widen = MAY_CALL(mremap, control, page_bytes, heap[0].bytes, MREMAP_MAYMOVE);
    if (may_widen || control->has_few_addresses) return;
    for (int i = 0; i < HEAP_SEGMENTS_AHEAD; i++) map_whole(&heap[i]);
    for (int i = 0; i < SLOT_SEGMENTS; i++) map_whole(&slots[i]);
}

bool attach_shared_memory(int id) {
    control_id = id;
    control = (struct control *)attach(id);
    if (!control) return false;
    page_bytes = getauxval(AT_PAGESZ);
    drop_anchors(heap, control->heap, HEAP_SEGMENTS);
    drop_anchors(slots, control->slots, SLOT_SEGMENTS);
    return true;
}

bool may_attach_shared_memory(void) {
    struct shmid_ds status;
    return !control->closed && MAY_CALL(shmat, control_id) &&
           !failed(KERNEL(shmctl, control_id, IPC_STAT, &status));
}

static void unpin(const struct segment *segments, int count) {
    for (const struct segment *segment = segments; segment < segments + count; segment++) {
        if (segment->whole) KERNEL(munlock, segment->whole, segment->bytes);
        if (segment->anchor) KERNEL(munlock, segment->anchor, page_bytes);
    }
}

void unpin_shared_memory(void) {
    unpin(heap, HEAP_SEGMENTS);
    unpin(slots, SLOT_SEGMENTS);
}

struct sample *slot_at(u32 slot) {
    struct segment *segment = slots;
    for (u64 held; slot >= (held = segment->bytes / sizeof(struct sample)); slot -= held)
        if (++segment == slots + SLOT_SEGMENTS) return NULL;
    char *whole = map_whole(segment);
    return whole ? (struct sample *)whole + slot : NULL;
}

/* Whole pages, so that the command can give them back. */
static void *allocate_pages(u64 bytes, u64 *reference) {
    bytes = (bytes + PAGE_BYTES - 1) & -(u64)PAGE_BYTES;
    u64 used = __atomic_load_n(&control->heap_used, __ATOMIC_RELAXED);
    for (;;) {
        u64 segment = used >> SEGMENT_SHIFT;
        u64 offset = (used - (segment << SEGMENT_SHIFT) + PAGE_BYTES - 1) & -(u64)PAGE_BYTES;
        while (segment < HEAP_SEGMENTS && offset + bytes > heap[segment].bytes) {
            segment++;
            offset = 0;
        }
        char *base = segment < HEAP_SEGMENTS ? map_whole(&heap[segment]) : NULL;
        if (!base) return NULL;
        *reference = segment << SEGMENT_SHIFT | offset;
        if (__atomic_compare_exchange_n(&control->heap_used, &used, *reference + bytes, false,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            return base + offset;
    }
}

/* Small blocks stay for good, so they share pages, a cache line apart. Among the large ones, the
 * record of each forked process would keep a page to itself. */
void *allocate_shared(u64 bytes, u64 *reference) {
    if (bytes >= PAGE_BYTES) return allocate_pages(bytes, reference);
    bytes = (bytes + 63) & -64ull;
    u64 next = __atomic_load_n(&control->next_small_block, __ATOMIC_RELAXED);
    while (bytes <= -next % PAGE_BYTES && next >> SEGMENT_SHIFT < HEAP_SEGMENTS) {
        char *base = map_whole(&heap[next >> SEGMENT_SHIFT]);
        if (!base) return NULL;
        *reference = next;
        if (__atomic_compare_exchange_n(&control->next_small_block, &next, next + bytes, false,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            return base + next % (1ull << SEGMENT_SHIFT);
    }
    void *page = allocate_pages(PAGE_BYTES, reference);
    if (page) __atomic_store_n(&control->next_small_block, *reference + bytes, __ATOMIC_RELAXED);
    return page;
}

const void *shared_block(u64 reference) {
    u64 segment = reference >> SEGMENT_SHIFT;
    const char *base = segment < HEAP_SEGMENTS ? map_whole(&heap[segment]) : NULL;
    return base ? base + reference % (1ull << SEGMENT_SHIFT) : NULL;
}

void publish(u64 *list, void *block, u64 reference) {
    u64 newest = __atomic_load_n(list, __ATOMIC_RELAXED);
    do *(u64 *)block = newest;
    while (!__atomic_compare_exchange_n(list, &newest, reference, false, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED));
}
