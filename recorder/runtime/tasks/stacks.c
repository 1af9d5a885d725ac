/* Knows a stack by the hash of its return addresses, and tells the command of each one once. Our
 * builds keep frame pointers in all Rust code, which is what lies between a poll and its waker. */
#include "tasks.h"

enum { PLACES = 1 << 17, MOST_STACKS = PLACES / 2 };

/* Above these bits there may be a pointer authentication code. */
#define ADDRESS_MASK ((1ull << 48) - 1)

/* A hash table, which is read without the lock. */
static u64 published[PLACES];
static u32 published_count;
u32 program_number;

struct walk {
    u64 frame, end;
    u32 frames_left;
};

/* Gives the next return address, or 0. */
static inline u64 step(struct walk *walk) {
    if (!walk->frame || !walk->frames_left) return 0;
    const u64 *record = (const u64 *)walk->frame;
    bool goes_on = record[0] > walk->frame && record[0] < walk->end && record[0] % 8 == 0;
    walk->frame = goes_on ? record[0] : 0;
    walk->frames_left--;
    return record[1] & ADDRESS_MASK;
}

static inline u64 *place_of(u64 hash) {
    for (u64 place = hash >> 40;; place++) {
        u64 found = __atomic_load_n(&published[place % PLACES], __ATOMIC_ACQUIRE);
        if (found == hash || !found) return &published[place % PLACES];
    }
}

struct new_stack {
    struct walk walk;
    u64 hash;
    u32 count;
};

static void publish_stack(void *argument) {
    struct new_stack *new = argument;
    u64 *place = place_of(new->hash), reference, bytes = new->count * sizeof(struct waker_frame);
    struct waker_stack *stack = *place ? NULL : allocate_shared(sizeof *stack + bytes, &reference);
    if (!stack) return;
    refresh_modules();
    for (u64 address; stack->count < new->count && (address = step(&new->walk));)
        stack->frames[stack->count++] = (struct waker_frame){address, module_at(address)};
    stack->hash = new->hash, stack->is_cut = new->walk.frame != 0;
    publish(&control->new_waker_stacks, stack, reference);
    published_count++;
    __atomic_store_n(place, new->hash, __ATOMIC_RELEASE);
}

u64 intern_stack(u64 frame, u64 end, u32 most_frames) {
    /* Only the thread's own stack is known to be mapped all the way up. */
    const struct thread *thread = this_thread;
    if (!thread || frame < thread->stack_bottom || frame >= thread->stack_top) return 0;
    u64 top = thread->stack_top - 2 * sizeof(u64);
    struct walk start = {frame, frame < end && end < top ? end : top, most_frames}, walk = start;
    /* Another program, or a later plugin, may have other code at the same addresses. */
    u64 hash = (u64)program_number << 32 | modules_unloaded;
    for (u64 address; (address = step(&walk));) hash = ((hash << 29 | hash >> 35) ^ address) * 0x9e3779b97f4a7c15;
    hash |= 1;
    if (__builtin_expect(*place_of(hash) == hash, true)) return hash;
    if (published_count < MOST_STACKS)
        run_locked(publish_stack, &(struct new_stack){start, hash, most_frames - walk.frames_left});
    return *place_of(hash) == hash ? hash : 0;
}
