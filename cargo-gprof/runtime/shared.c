/* Attaches the memory that is shared with the command, and hands out its heap.
 *
 * System V segments need no file descriptor, path or disk space, and a forked child keeps them. */
#include <sys/mman.h>
#include <sys/shm.h>

#include "recorder.h"

struct control *control;
struct sample *slots;
static int control_id;
static char *heap[HEAP_SEGMENTS];

static void *attach(u32 id, u64 bytes) {
    long address = KERNEL(shmat, id, NULL, 0);
    if (failed(address)) return NULL;
    KERNEL(madvise, address, bytes, MADV_DONTDUMP);
    return (void *)address;
}

static u64 segment_bytes(u64 segment) {
    return (u64)FIRST_HEAP_SEGMENT_BYTES << segment;
}

static char *heap_segment(u64 segment) {
    /* Two threads may both attach it, which wastes only addresses. */
    if (!heap[segment]) heap[segment] = attach(control->heap_ids[segment], segment_bytes(segment));
    return heap[segment];
}

bool attach_shared_memory(int id) {
    control_id = id;
    control = attach(id, sizeof *control);
    if (!control) return false;
    /* Now rather than later, when the program may have become another user. */
    heap_segment(0);
    slots = attach(control->slots_id, control->slot_count * sizeof *slots);
    return true;
}

bool may_attach_shared_memory(void) {
    struct shmid_ds status;
    return !control->closed && !failed(KERNEL(shmctl, control_id, IPC_STAT, &status));
}

void *allocate_shared(u64 bytes, u64 *reference) {
    /* A cache line apart, and whole pages where the command can give them back. */
    u64 alignment = bytes < PAGE_BYTES ? 64 : PAGE_BYTES;
    bytes = (bytes + alignment - 1) & -alignment;
    u64 used = __atomic_load_n(&control->heap_used, __ATOMIC_RELAXED);
    for (;;) {
        u64 segment = used >> SEGMENT_SHIFT;
        u64 offset = (used - (segment << SEGMENT_SHIFT) + alignment - 1) & -alignment;
        while (segment < HEAP_SEGMENTS && offset + bytes > segment_bytes(segment)) {
            segment++;
            offset = 0;
        }
        char *base = segment < HEAP_SEGMENTS ? heap_segment(segment) : NULL;
        if (!base) return NULL;
        *reference = segment << SEGMENT_SHIFT | offset;
        if (__atomic_compare_exchange_n(&control->heap_used, &used, *reference + bytes, false,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            return base + offset;
    }
}

void publish(u64 *list, void *block, u64 reference) {
    u64 newest = __atomic_load_n(list, __ATOMIC_RELAXED);
    do *(u64 *)block = newest;
    while (!__atomic_compare_exchange_n(list, &newest, reference, false, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED));
}
