/* Knows a stack by the hash of its return addresses, and tells the command of each one once. */
#include "../unwind/unwind.h"
#include "tasks.h"

enum { PLACES = 1 << 17, MOST_STACKS = PLACES / 2 };

/* A hash table, which is read without the lock. */
static u64 published[PLACES];
static u32 published_count;
u32 program_number;

static inline u64 *place_of(u64 hash) {
    for (u64 place = hash >> 40;; place++) {
        u64 found = __atomic_load_n(&published[place % PLACES], __ATOMIC_ACQUIRE);
        if (found == hash || !found) return &published[place % PLACES];
    }
}

/* The part of a stack that is wanted, and what a walk has found of it. */
struct search {
    struct registers start;
    u64 end;
    u32 most_frames;
    u64 hash;
    u32 count;
    bool is_cut;
};

/* False if it needs the lock. `frames` may be NULL. */
INLINE bool walk_through(struct search *search, bool has_lock, struct waker_frame *frames) {
    struct walk walk = start_walk(&search->start, has_lock);
    /* Another program, or a later plugin, may have other code at the same addresses. */
    u64 hash = (u64)program_number << 32 | modules_unloaded;
    u32 count = 0;
    bool goes_on = !walk.is_stuck;
    for (; goes_on && count < search->most_frames; goes_on = step(&walk) && walk.at.sp <= search->end) {
        hash = ((hash << 29 | hash >> 35) ^ walk.at.pc) * 0x9e3779b97f4a7c15;
        if (frames) frames[count] = (struct waker_frame){walk.at.pc, module_at(walk.at.pc)};
        count++;
    }
    search->hash = hash | 1, search->count = count, search->is_cut = goes_on;
    return !walk.is_stuck;
}

static void publish_stack(void *argument) {
    struct search *search = argument;
    refresh_modules();
    walk_through(search, true, NULL);
    u64 *place = place_of(search->hash), reference, bytes = search->count * sizeof(struct waker_frame);
    bool is_wanted = !*place && published_count < MOST_STACKS;
    struct waker_stack *stack = is_wanted ? allocate_shared(sizeof *stack + bytes, &reference) : NULL;
    if (!stack) return;
    search->most_frames = search->count;
    walk_through(search, true, stack->frames);
    stack->hash = search->hash, stack->count = search->count, stack->is_cut = search->is_cut;
    publish(&control->new_waker_stacks, stack, reference);
    published_count++;
    __atomic_store_n(place, search->hash, __ATOMIC_RELEASE);
}

u64 intern_stack(u64 frame, u64 end, u32 most_frames) {
    /* Only the thread's own stack is known to be mapped all the way up. */
    const struct thread *thread = this_thread;
    if (!thread || frame < thread->stack_bottom || frame >= thread->stack_top) return 0;
    const u64 *record = (const u64 *)frame;
    struct search search = {
        {record[1] & ADDRESS_MASK, frame + 16, record[0]}, frame < end ? end : thread->stack_top, most_frames, 0, 0, false,
    };
    bool is_whole = walk_through(&search, false, NULL);
    if (LIKELY(is_whole && *place_of(search.hash) == search.hash)) return search.hash;
    if (!is_whole || published_count < MOST_STACKS) run_locked(publish_stack, &search);
    return *place_of(search.hash) == search.hash ? search.hash : 0;
}
