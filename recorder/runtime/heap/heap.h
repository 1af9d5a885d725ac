/* What the files that record the heap ask of each other. They are linked into the recorder only
 * for `--heap`, and docs/heap.md tells how they fit together.
 *
 * They run inside the program's `malloc`, so they take their memory from the kernel. */
#pragma once

#include "../core/map.h"
#include "../unwind/unwind.h"

#pragma GCC visibility push(hidden)

/* stacks.c */

/* They describe a stack until the function that asks for them returns. */
INLINE struct registers registers_here(void) {
    struct registers here = {.fp = (u64)__builtin_frame_address(0)};
#if defined(__x86_64__)
    __asm__ volatile("mov %%rsp, %1; lea 0(%%rip), %0" : "=r"(here.pc), "=r"(here.sp) : "r"(here.fp));
#else
    __asm__ volatile("mov %1, sp; adr %0, . + 4" : "=r"(here.pc), "=r"(here.sp) : "r"(here.fp));
#endif
    return here;
}

/* Of a million stacks, two get the same in one run out of 30 million. Gives 0 if there is a
 * rule to read first, which takes more stack than the program may have. */
u64 hash_known_stack(const struct registers *start);
/* Faster. It gives the same, or else the hash of no stack, and should then be doubted. */
u64 guess_stack_hash(const struct registers *start);
void doubt_guess(const struct registers *start);

/* The rest want the process's lock. */

u64 hash_stack(const struct registers *start);

enum { DEEPEST_KEPT_WHOLE = 256 };

/* Return addresses, innermost first. */
struct frames {
    u64 count;
    u64 addresses[MOST_HEAP_FRAMES];
};

/* False if the stack is too deep to be kept whole. */
bool list_whole_stack(const struct registers *start, struct frames *frames);
void list_folded_stack(const struct registers *start, struct frames *frames);

/* sites.c. These want the heap's lock. */

enum { SITE_BITS = 24 };

/* The process's own copy of a `heap_site`. A forked child finds it as it was at the fork. */
struct site {
    struct heap_site *shared;
    u64 live;
    u64 address;
    u32 caller, module;
    /* What the allocation after this site's last one had to read. They are only ever prefetched. */
    const void *next_reads[4];
};

/* By number, from 1. */
extern struct site *sites;
extern u64 site_count;
/* NULL if there is no memory. In a forked child, it starts with the sites of inherited blocks.
 * `allocator` is the address of the `malloc` that ours calls. Wants the process's lock too. */
struct heap_ledger *open_ledger(u64 allocator);
/* The number of this thread's site for a stack, given what `guess_stack_hash` made of it, or 0. It
 * gives 0 if there is no memory. */
u32 site_for(struct heap_ledger *ledger, u64 guess, const struct registers *stack);

/* ranges.c. These want the heap's lock. */

struct range {
    u64 start, end;
    /* 0 if it is only reserved. */
    u32 site;
    /* The ledger's `peak_number` just before it was counted. */
    u64 peak_number;
};

extern struct range *ranges;
extern u64 range_count;
/* The place of the first that ends after `address`. */
u64 first_range_after(u64 address);
/* It must overlap no other. False if there is no memory. */
bool insert_range(struct range new);
void remove_range(u64 place);
/* Takes out the first piece of a range between two addresses. False if there is none. */
bool cut_range(u64 start, u64 end, bool only_reserved, struct range *cut);
/* For a child that was forked in the middle of a change. */
void mend_ranges(void);

/* resident.c */

/* Writes it into a `heap_ledger`. Wants the process's lock. */
void read_resident_peak(void *ledger);

/* blocks.c */

/* Set while this thread is in the allocator, whose own calls to `malloc` are not the program's. */
extern THREAD_LOCAL bool is_allocating;
/* What `malloc` last gave this thread meanwhile. */
extern THREAD_LOCAL void *inner_block;
/* Set once the recorder has started. */
extern bool is_recording_heap;

/* False if there is no memory. */
bool start_keeping_blocks(void);
void note_resident_peak(void);

/* A block's size and site in one word. 0 for a block that we do not know. */
typedef u64 receipt;

/* False if we do not know the block. */
bool note_free(void *block);
/* An allocator has taken `whole` from `malloc`, and put a header before `block`. Where its other
 * entries are inlined, we hear only of `free(whole)`. */
void note_header(void *whole, void *block);
/* The block ceases to be known by its address, but stays live until its receipt is handed in. */
receipt take_receipt(void *block);
void return_receipt(void *block, receipt kept);
/* In one step, the block of `old` is freed and `block` allocated. Either may be 0. */
void note_exchange(receipt old, void *block, u64 bytes, const struct registers *stack);

/* The same for mapped memory, of which any part can go. A reservation is no allocation. */
void note_unmapping(u64 start, u64 end);
receipt take_mapping(u64 start, u64 end);
void return_mapping(u64 start, receipt kept);
void note_mapping(receipt old, u64 start, u64 bytes, const struct registers *stack);
void note_reservation(u64 start, u64 end);
bool is_reserved(u64 address);
/* What is reserved between two addresses becomes an allocation. */
void note_commit(u64 start, u64 end, const struct registers *stack);

/* Gives whether the call is one to record. */
static inline bool begin_allocating(void) {
    if (is_allocating || !is_recording_heap || control->closed) return false;
    is_allocating = true;
    return true;
}

INLINE void *end_allocating(receipt old, void *block, u64 bytes) {
    struct registers here = registers_here();
    note_exchange(old, block, bytes, &here);
    is_allocating = false;
    return block;
}

/* mmap.c and linked.c */

void watch_mappings(void);
void watch_linked_allocators(void);

#pragma GCC visibility pop
