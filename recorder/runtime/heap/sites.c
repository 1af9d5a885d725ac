/* Keeps the stacks that have allocated as a tree of sites, in a ledger that the command reads. */
#include <sys/mman.h>
#include <sys/prctl.h>

#include "heap.h"

enum {
    /* A recursion with two calls makes a new stack for each allocation. From here on it is folded. */
    SITES_FOR_WHOLE_STACKS = 16384,
    /* A folded stack is then found by its whole hash too, while there is room. */
    MOST_SHORT_CUTS = 1 << 16,
    /* These tell who is billed, so folding keeps their order. */
    INNERMOST_FRAMES = 4,
};

struct site *sites;
u64 site_count = 1;
static u64 site_capacity;
/* The part of the ledger's last chunk that is unused. */
static struct heap_site *unused, *unused_end;
static u32 chunk_count;

/* Both lead to site numbers: from a stack's hash and its thread, and from a caller and a frame. */
static struct map *by_stack = &empty_map, *by_caller = &empty_map;
static u64 unloads_seen;

/* One more than an index into the ledger's threads. */
static THREAD_LOCAL u32 this_thread_number;
/* A forked child has another. */
static THREAD_LOCAL const struct heap_ledger *this_threads_ledger;

/* The site of this thread's last allocation, or 0. */
static THREAD_LOCAL u32 previous_site;

static void name_thread(struct heap_ledger *ledger) {
    if (this_thread_number <= HEAP_THREADS)
        KERNEL(prctl, PR_GET_NAME, ledger->threads[this_thread_number - 1].name);
}

static void number_thread(struct heap_ledger *ledger) {
    this_threads_ledger = ledger;
    this_thread_number = ledger->thread_count + 1;
    if (ledger->thread_count < HEAP_THREADS)
        ledger->threads[ledger->thread_count++].tid = KERNEL(gettid);
    name_thread(ledger);
}

/* Puts a site into the ledger. Wants the process's lock too. */
static bool share(struct heap_ledger *ledger, u32 number) {
    if (unused == unused_end) {
        u64 count = (u64)FIRST_CHUNK_SITES << chunk_count, reference;
        struct heap_site *chunk = allocate_shared(count * sizeof *chunk, &reference);
        if (!chunk) return false;
        ledger->chunks[chunk_count++] = reference;
        unused = chunk;
        unused_end = chunk + count;
    }
    struct site *site = &sites[number];
    site->shared = unused++;
    *site->shared = (struct heap_site){
        .number = number, .caller = site->caller, .thread = this_thread_number - 1,
        .module = site->module, .address = site->address, .live = site->live,
    };
    __atomic_store_n(&ledger->site_count, ledger->site_count + 1, __ATOMIC_RELEASE);
    return true;
}

/* Inherited blocks are part of a child's heap. Their sites get no allocations in its ledger. */
static void inherit_sites(struct heap_ledger *ledger) {
    static struct heap_site nowhere;
    for (u64 i = 1; i < site_count; i++) sites[i].shared = sites[i].live ? &nowhere : NULL;
    for (u64 i = site_count - 1; i; i--)
        if (sites[i].shared) sites[sites[i].caller].shared = &nowhere;
    for (u64 i = 1; i < site_count; i++)
        if (sites[i].shared) share(ledger, i);
}

struct heap_ledger *open_ledger(u64 allocator) {
    u64 reference;
    refresh_modules();
    struct heap_ledger *ledger = allocate_shared(sizeof *ledger, &reference);
    if (ledger) {
        ledger->pid = process.pid;
        ledger->pid_namespace = process.pid_namespace;
        ledger->program_module = program_module();
        ledger->allocator_module = module_at(allocator);
        unused = unused_end = NULL;
        chunk_count = 0;
        map_clear(&by_stack);
        map_clear(&by_caller);
        number_thread(ledger);
        inherit_sites(ledger);
        publish(&control->new_ledgers, ledger, reference);
    }
    return ledger;
}

static bool make_room_for_a_site(void) {
    if (site_count < site_capacity) return true;
    if (site_count >> SITE_BITS) return false;
    u64 bytes = site_capacity * sizeof *sites, new_bytes = bytes ? 2 * bytes : PAGE_BYTES;
    struct site *old = sites, *new = private_memory(new_bytes);
    if (!new) return false;
    /* Not by `mremap`, since another thread may fork at any moment. */
    copy_bytes(new, old, bytes);
    __atomic_store_n(&sites, new, __ATOMIC_RELEASE);
    if (old) KERNEL(munmap, old, bytes);
    site_capacity = new_bytes / sizeof *sites;
    return true;
}

/* Wants the process's lock too. */
static u32 site_beneath(struct heap_ledger *ledger, u32 caller, u64 address) {
    u32 module = module_at(address - 1);
    u64 key = mix(mix(mix(caller, (u64)this_thread_number << 32), address), module);
    struct map_entry *entry = map_entry(&by_caller, key ? key : 1);
    if (!entry) return 0;
    if (!entry->value && make_room_for_a_site()) {
        sites[site_count] = (struct site){.address = address, .caller = caller, .module = module};
        if (share(ledger, site_count)) entry->value = site_count++;
    }
    return entry->value;
}

static u32 add_stack(struct heap_ledger *ledger, const struct frames *frames) {
    refresh_modules();
    await_announced_modules();
    name_thread(ledger);
    u32 site = 0;
    for (u64 i = frames->count; i--;)
        if (!(site = site_beneath(ledger, site, frames->addresses[i]))) break;
    return site;
}

static u64 key_of(u64 hash) {
    u64 key = hash + this_thread_number;
    return key ? key : 1;
}

/* The same for all recursive stacks that end alike and have the same calls, in whatever order and
 * however often. The first of them stands for the others. Any other stack keeps its `whole` hash. */
static u64 hash_folded(const struct frames *frames, u64 whole) {
    u64 end = 0, calls = 0;
    bool is_recursive = false;
    for (u64 i = 0; i < frames->count; i++) {
        u64 address = frames->addresses[i], first = 0;
        while (frames->addresses[first] != address) first++;
        if (i < INNERMOST_FRAMES) end = mix(end, address);
        if (first == i) calls += mix(mix(0, address), 0);
        else is_recursive = true;
    }
    return is_recursive ? mix(end, calls) : whole;
}

static u32 site_by_hash(struct heap_ledger *ledger, u64 hash, const struct frames *frames) {
    struct map_entry *entry = map_entry(&by_stack, key_of(hash));
    if (entry && !entry->value) entry->value = add_stack(ledger, frames);
    return entry ? entry->value : 0;
}

/* Wants the process's lock too. */
static u32 find_site(struct heap_ledger *ledger, u64 hash, const struct registers *stack) {
    static struct frames frames;
    if (ledger->site_count < SITES_FOR_WHOLE_STACKS && list_whole_stack(stack, &frames))
        return site_by_hash(ledger, hash, &frames);
    list_folded_stack(stack, &frames);
    u32 site = site_by_hash(ledger, hash_folded(&frames, hash), &frames);
    bool has_room = by_stack->used < MOST_SHORT_CUTS;
    struct map_entry *entry = has_room ? map_entry(&by_stack, key_of(hash)) : NULL;
    if (entry) entry->value = site;
    return site;
}

struct search {
    struct heap_ledger *ledger;
    u64 hash;
    const struct registers *stack;
    u32 site;
};

static void search_locked(void *argument) {
    struct search *search = argument;
    struct heap_ledger *ledger = search->ledger;
    if (this_threads_ledger != ledger) number_thread(ledger);
    if (unloads_seen != modules_unloaded) {
        unloads_seen = modules_unloaded;
        map_clear(&by_stack);
    }
    u64 hash = search->hash ? search->hash : hash_stack(search->stack);
    search->site = map_find(by_stack, key_of(hash))->value;
    if (!search->site) search->site = find_site(ledger, hash, search->stack);
}

/* NULL, or an entry that may be empty. */
INLINE const struct map_entry *stack_entry(const struct heap_ledger *ledger, u64 hash) {
    bool is_current = hash && this_threads_ledger == ledger && unloads_seen == modules_unloaded;
    return LIKELY(is_current) ? map_find(by_stack, key_of(hash)) : NULL;
}

static __attribute__((noinline)) u32 search_for(struct heap_ledger *ledger, const struct registers *stack) {
    doubt_guess(stack);
    struct search search = {ledger, hash_known_stack(stack), stack, 0};
    const struct map_entry *entry = stack_entry(ledger, search.hash);
    if (entry && entry->value) return entry->value;
    run_locked(search_locked, &search);
    return search.site;
}

/* The way from a hash to its sums is three cache misses, one after another. But programs repeat
 * themselves, so the next allocation will likely be where it was the last time. */
INLINE void look_ahead(u32 number, const struct map_entry *entry) {
    struct site *site = &sites[number];
    const void **reads = sites[previous_site].next_reads;
    reads[0] = entry, reads[1] = site, reads[2] = &site->shared->allocations, reads[3] = &site->shared->peak_seen;
    previous_site = number;
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) __builtin_prefetch(site->next_reads[i]);
}

u32 site_for(struct heap_ledger *ledger, u64 guess, const struct registers *stack) {
    const struct map_entry *entry = stack_entry(ledger, guess);
    if (!LIKELY(entry && entry->value)) return search_for(ledger, stack);
    look_ahead(entry->value, entry);
    return entry->value;
}
