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
THREAD_LOCAL void *inner_block;
bool is_recording_heap;

/* The kernel zeroes this page in a forked child, also one that went round libc. */
static struct own {
    bool is_locked, has_sound_tables;
    struct heap_ledger *ledger;
} *own;

/* From address to receipt. */
static struct map *blocks = &empty_map;
/* From a header's address to its block's. An entry that is out of date does no harm. */
static struct map *headers = &empty_map;
static u64 live_bytes, allocator;
/* As the lock, but a child sees it. */
static bool is_changing;

/* What this thread allocated last. The address is 0 once it has freed anything. */
static THREAD_LOCAL struct latest {
    u64 address;
    receipt receipt;
    const struct heap_ledger *ledger;
} latest;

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

static receipt receipt_of(struct range range) {
    return range.site ? (range.end - range.start) << SITE_BITS | range.site : 0;
}

static void restore_live(receipt block) {
    if (!block) return;
    sites[site_of(block)].live += block >> SITE_BITS;
    live_bytes += block >> SITE_BITS;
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
        restore_live(old->value);
    }
    map_clear(&torn);
    mend_ranges();
    for (u64 i = 0; i < range_count; i++) restore_live(receipt_of(ranges[i]));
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
    if (shared->peak_seen != ledger->peak_number) {
        shared->at_peak = shared->live;
        __atomic_store_n(&shared->peak_seen, ledger->peak_number, __ATOMIC_RELEASE);
    }
    __atomic_store_n(&shared->live, site->live, __ATOMIC_RELEASE);
    __atomic_store_n(&ledger->live, live_bytes, __ATOMIC_RELAXED);
}

static inline void hand_in(receipt old) {
    if (old) change_live(site_of(old), -(old >> SITE_BITS));
}

/* As heaptrack has it, a block is temporary if freeing it is the next thing that its thread does
 * with the heap. A site is one thread's, so the receipt tells whether another has reused the address. */
static inline receipt check_temporary(u64 address, receipt freed) {
    if (!freed) return 0;
    if (address == latest.address && freed == latest.receipt && own->ledger && latest.ledger == own->ledger)
        sites[site_of(freed)].shared->temporary++;
    latest.address = 0;
    return freed;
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

/* 0 if it cannot be kept. */
static inline receipt issue_receipt(u64 bytes, u64 hash, const struct registers *stack) {
    if (!own->ledger) run_locked(open_own_ledger, NULL);
    u32 site = own->ledger && !(bytes >> (64 - SITE_BITS)) ? site_for(own->ledger, hash, stack) : 0;
    return site ? bytes << SITE_BITS | site : 0;
}

INLINE void count_allocation(u64 address, receipt new) {
    struct heap_ledger *ledger = own->ledger;
    struct heap_site *shared = sites[site_of(new)].shared;
    shared->allocations++;
    shared->bytes += new >> SITE_BITS;
    latest = (struct latest){address, new, ledger};
    change_live(site_of(new), new >> SITE_BITS);
    if (live_bytes > ledger->recent_peak) __atomic_store_n(&ledger->recent_peak, live_bytes, __ATOMIC_RELAXED);
    if (live_bytes <= ledger->peak) return;
    __atomic_store_n(&ledger->peak, live_bytes, __ATOMIC_RELAXED);
    __atomic_store_n(&ledger->peak_number, ledger->peak_number + 1, __ATOMIC_RELEASE);
}

/* A mapping that a block comes out of was an allocator's pool all along, so it is taken back. */
static __attribute__((noinline)) void discount_pool(u64 block) {
    u64 place = first_range_after(block);
    if (place == range_count || ranges[place].start > block) return;
    struct range pool = ranges[place];
    remove_range(place);
    if (!pool.site) return;
    struct heap_ledger *ledger = own->ledger;
    struct heap_site *shared = sites[pool.site].shared;
    u64 bytes = pool.end - pool.start;
    change_live(pool.site, -bytes);
    if (shared->allocations && shared->bytes >= bytes) shared->allocations--, shared->bytes -= bytes;
    if (pool.peak_number != ledger->peak_number && shared->at_peak >= bytes)
        shared->at_peak -= bytes, ledger->peak -= bytes;
    __atomic_store_n(&ledger->recent_peak, live_bytes, __ATOMIC_RELAXED);
}

INLINE bool add_block(void *block, u64 bytes, u64 hash, const struct registers *stack) {
    receipt new = issue_receipt(bytes, hash, stack);
    if (!new || !file_receipt(block, new)) return false;
    if (range_count && (u64)block - ranges->start < ranges[range_count - 1].end - ranges->start)
        discount_pool((u64)block);
    count_allocation((u64)block, new);
    return true;
}

void note_exchange(receipt old, void *block, u64 bytes, const struct registers *stack) {
    bool is_wanted = block && !process.paused;
    u64 hash = is_wanted ? guess_stack_hash(stack) : 0;
    lock_heap();
    hand_in(old);
    if (is_wanted && !add_block(block, bytes, hash, stack)) ADD(control->dropped_allocations, 1);
    unlock_heap();
}

bool note_free(void *block) {
    u64 address = (u64)block;
    lock_heap();
    receipt freed = map_remove(blocks, address);
    if (!freed && (address = map_remove(headers, address))) freed = map_remove(blocks, address);
    hand_in(check_temporary(address, freed));
    unlock_heap();
    return freed;
}

void note_header(void *whole, void *block) {
    lock_heap();
    struct map_entry *entry = map_entry(&headers, (u64)whole);
    if (entry) entry->value = (u64)block;
    unlock_heap();
}

receipt take_receipt(void *block) {
    lock_heap();
    receipt taken = check_temporary((u64)block, map_remove(blocks, (u64)block));
    unlock_heap();
    return taken;
}

/* The block was not freed after all. */
static void doubt_temporary(u64 address, receipt kept) {
    if (kept != latest.receipt || !own->ledger || latest.ledger != own->ledger) return;
    u64 *temporary = &sites[site_of(kept)].shared->temporary;
    *temporary -= *temporary > 0;
    latest.address = address;
}

void return_receipt(void *block, receipt kept) {
    if (!kept) return;
    lock_heap();
    if (file_receipt(block, kept)) doubt_temporary((u64)block, kept);
    else ADD(control->dropped_allocations, 1);
    unlock_heap();
}

void note_unmapping(u64 start, u64 end) {
    lock_heap();
    for (struct range cut; cut_range(start, end, false, &cut);) hand_in(check_temporary(cut.start, receipt_of(cut)));
    unlock_heap();
}

/* The first piece stands for all, and the others are freed at once. */
receipt take_mapping(u64 start, u64 end) {
    receipt first = 0;
    lock_heap();
    for (struct range cut; cut_range(start, end, false, &cut);) {
        if (first) hand_in(receipt_of(cut));
        else first = check_temporary(cut.start, receipt_of(cut));
    }
    unlock_heap();
    return first;
}

static bool file_range(u64 start, receipt new) {
    u64 peak_number = own->ledger ? own->ledger->peak_number : 0;
    return insert_range((struct range){start, start + (new >> SITE_BITS), site_of(new), peak_number});
}

void return_mapping(u64 start, receipt kept) {
    if (!kept) return;
    lock_heap();
    if (file_range(start, kept)) doubt_temporary(start, kept);
    else ADD(control->dropped_allocations, 1);
    unlock_heap();
}

static void add_mapping(u64 start, u64 bytes, const struct registers *stack) {
    if (process.paused) return;
    receipt new = issue_receipt(bytes, 0, stack);
    if (new && file_range(start, new)) count_allocation(start, new);
    else ADD(control->dropped_allocations, 1);
}

void note_mapping(receipt old, u64 start, u64 bytes, const struct registers *stack) {
    lock_heap();
    hand_in(old);
    add_mapping(start, bytes, stack);
    unlock_heap();
}

void note_reservation(u64 start, u64 end) {
    lock_heap();
    insert_range((struct range){start, end, 0, 0});
    unlock_heap();
}

bool is_reserved(u64 address) {
    lock_heap();
    u64 place = first_range_after(address);
    bool is_so = place < range_count && ranges[place].start <= address && !ranges[place].site;
    unlock_heap();
    return is_so;
}

void note_commit(u64 start, u64 end, const struct registers *stack) {
    lock_heap();
    for (struct range cut; cut_range(start, end, true, &cut);) add_mapping(cut.start, cut.end - cut.start, stack);
    unlock_heap();
}

void note_resident_peak(void) {
    if (own->ledger && !is_at_lock) run_locked(read_resident_peak, own->ledger);
}

static void after_fork_in_child(void) {
    /* For kernels before 4.14 and for qemu-user, which do not wipe it. */
    *own = (struct own){false, false, NULL};
}

bool start_keeping_blocks(void) {
    if (!(own = private_memory(page_bytes))) return false;
    KERNEL(madvise, own, page_bytes, MADV_WIPEONFORK);
    allocator = (u64)dlsym(RTLD_NEXT, "malloc");
    __register_atfork(NULL, NULL, after_fork_in_child, NULL);
    return true;
}
