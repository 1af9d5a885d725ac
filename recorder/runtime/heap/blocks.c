/* Knows the size and the site of every live block, and keeps each site's figures.
 *
 * One lock puts all threads' allocations and frees in one order, which makes the peak exact. It is
 * taken before the process's lock, and is never held inside the allocator.
 *
 * Nor is it held across `fork`: glibc takes its stream locks after every fork handler, and allocates
 * under them. So a child may find the tables half changed, and then mends them. */
#include <sys/mman.h>

#include "../core/next.h"
#include "heap.h"

/* The spins last longer than the lock is held, unless its holder has lost its core. */
enum { SPINS = 2000, NAP_NANOSECONDS = 20000 };

THREAD_LOCAL bool is_allocating;
bool is_recording_heap;

/* The kernel zeroes this page in a forked child, also one that went round libc. */
static struct own {
    bool is_locked, has_sound_tables;
    struct heap_ledger *ledger;
} *own;

/* From address to receipt. */
static struct map *blocks = &empty_map;
static u64 live_bytes, allocator;
/* As the lock, but a child sees it. */
static bool is_changing;

static bool try_lock_heap(void) {
    return !__atomic_exchange_n(&own->is_locked, true, __ATOMIC_ACQUIRE);
}

/* Nobody wakes a waiter, which saves every other turn an atomic instruction. */
static __attribute__((noinline)) void await_heap(void) {
    static const struct timespec nap = {.tv_nsec = NAP_NANOSECONDS};
    for (int spins = 1; __atomic_load_n(&own->is_locked, __ATOMIC_RELAXED) || !try_lock_heap(); spins++)
        if (spins % SPINS == 0) KERNEL(nanosleep, &nap);
}

static inline u32 site_of(receipt block) {
    return block & ((1 << SITE_BITS) - 1);
}

/* A block may be in the table twice or without a receipt, and any sum may lack its last change. */
static void mend_tables(void *unused) {
    (void)unused;
    struct map *torn = blocks;
    blocks = &empty_map;
    live_bytes = 0;
    for (u64 i = 1; i < site_count; i++) sites[i].live = 0;
    for (const struct map_entry *old = torn->entries; old <= torn->entries + torn->mask; old++) {
        struct map_entry *entry = old->value ? map_entry(&blocks, old->key) : NULL;
        if (!entry || entry->value) continue;
        entry->value = old->value;
        sites[site_of(old->value)].live += old->value >> SITE_BITS;
        live_bytes += old->value >> SITE_BITS;
    }
    map_clear(&torn);
}

static __attribute__((noinline)) void check_inherited_tables(void) {
    if (is_changing) run_locked(mend_tables, NULL);
    own->has_sound_tables = true;
}

/* From glibc 2.32 on. Only a lone thread can change it, and none does so while it holds the lock. */
extern char __libc_single_threaded __attribute__((weak));

static inline void lock_heap(void) {
    bool is_alone = &__libc_single_threaded && __libc_single_threaded;
    if (!is_alone && !try_lock_heap()) await_heap();
    if (!own->has_sound_tables) check_inherited_tables();
    is_changing = true;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

static void unlock_heap(void) {
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    is_changing = false;
    __atomic_store_n(&own->is_locked, false, __ATOMIC_RELEASE);
}

/* A site's share of the peak is written down only when the site first changes after that peak. So
 * a new peak costs nothing, however many sites there are. */
static inline void change_live(u32 number, i64 bytes) {
    struct site *site = &sites[number];
    struct heap_ledger *ledger = own->ledger;
    site->live += bytes;
    live_bytes += bytes;
    /* A child that has only freed has no ledger, and these are still its parent's. */
    if (!ledger) return;
    struct heap_site *shared = site->shared;
    if (shared->peak_seen != ledger->peak) {
        shared->at_peak = shared->live;
        __atomic_store_n(&shared->peak_seen, ledger->peak, __ATOMIC_RELEASE);
    }
    __atomic_store_n(&shared->live, site->live, __ATOMIC_RELEASE);
}

static inline void hand_in(receipt old) {
    if (old) change_live(site_of(old), -(old >> SITE_BITS));
}

static inline bool file_receipt(void *block, receipt new) {
    struct map_entry *entry = map_entry(&blocks, (u64)block);
    if (!entry) return false;
    /* It was freed by some other way than through us. */
    hand_in(entry->value);
    entry->value = new;
    return true;
}

static void open_own_ledger(void *unused) {
    (void)unused;
    own->ledger = open_ledger(allocator);
}

static bool add_block(void *block, u64 bytes, u64 hash, const struct registers *stack) {
    if (!own->ledger) run_locked(open_own_ledger, NULL);
    struct heap_ledger *ledger = own->ledger;
    u32 site = ledger && !(bytes >> (64 - SITE_BITS)) ? site_for(ledger, hash, stack) : 0;
    if (!site || !file_receipt(block, bytes << SITE_BITS | site)) return false;
    sites[site].shared->allocations++;
    sites[site].shared->bytes += bytes;
    change_live(site, bytes);
    if (live_bytes > ledger->peak) __atomic_store_n(&ledger->peak, live_bytes, __ATOMIC_RELEASE);
    return true;
}

void note_exchange(receipt old, void *block, u64 bytes, const struct registers *stack) {
    bool is_wanted = block && !process.paused;
    u64 hash = is_wanted ? hash_known_stack(stack) : 0;
    lock_heap();
    hand_in(old);
    if (is_wanted && !add_block(block, bytes, hash, stack)) ADD(control->dropped_allocations, 1);
    unlock_heap();
}

void note_free(void *block) {
    lock_heap();
    hand_in(map_remove(blocks, (u64)block));
    unlock_heap();
}

receipt take_receipt(void *block) {
    lock_heap();
    receipt taken = map_remove(blocks, (u64)block);
    unlock_heap();
    return taken;
}

void return_receipt(void *block, receipt kept) {
    lock_heap();
    if (kept && !file_receipt(block, kept)) ADD(control->dropped_allocations, 1);
    unlock_heap();
}

static void after_fork_in_child(void) {
    /* For kernels before 4.14 and for qemu-user, which do not wipe it. */
    *own = (struct own){false, false, NULL};
}

/* These files are linked last, so the rest of the recorder has started. */
__attribute__((constructor)) static void start_heap(void) {
    if (!control || !(own = private_memory(page_bytes))) return;
    KERNEL(madvise, own, page_bytes, MADV_WIPEONFORK);
    allocator = (u64)dlsym(RTLD_NEXT, "malloc");
    __register_atfork(NULL, NULL, after_fork_in_child, NULL);
    is_recording_heap = true;
}
