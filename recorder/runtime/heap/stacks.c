/* Hashes and lists the stack of an allocation.
 *
 * A stack's hash is of its return addresses, each with the way in which it was reached. So a walk may
 * guess at the rules: if that gives the hash of a known stack, then every guess was right. */
#include "heap.h"

INLINE u64 mix_frame(u64 hash, u64 return_address, u64 way) {
    return mix(hash, return_address ^ way << END_SHIFT);
}

INLINE u64 hash_usual_frames(struct walk *walk, u64 hash) {
    struct registers at = walk->at;
    if (at.sp < walk->readable) return hash;
    u64 limit = walk->readable + walk->readable_bytes;
    for (u64 way; step_briefly(&at, limit, &way);) hash = mix_frame(hash, at.pc, way);
    if (at.sp != walk->at.sp) walk->is_sp_lost = RECORDS_LOSE_SP;
    walk->at = at;
    return hash;
}

static __attribute__((noinline)) u64 hash_other_frames(struct walk *walk, u64 hash) {
    while (walk->at.pc && step_by_rule(walk)) hash = hash_usual_frames(walk, mix_frame(hash, walk->at.pc, walk->way));
    return hash;
}

enum {
    /* These innermost ones are not guessed at, since one may be `operator new` or `strdup`. */
    CHECKED_FRAMES = 3,
    MOST_ROOT_FRAMES = 7,
    /* After a wrong guess, so many walks do without. */
    CAREFUL_WALKS = 16,
};

/* How this thread's stacks end: with a last frame record, and then the C library's frames. */
static THREAD_LOCAL struct root {
    u64 stack_bottom, record;
    /* Ends with a 0. */
    unsigned short frame_words[MOST_ROOT_FRAMES + 1];
} root;
static THREAD_LOCAL u32 careful_walks;

u64 guess_stack_hash(const struct registers *start) {
    if (!LIKELY(!careful_walks)) return careful_walks--, hash_known_stack(start);
    struct registers at = *start;
    u64 hash = 0, last = root.record, way;
    if (at.sp < root.stack_bottom) return 0;
#pragma GCC unroll 3
    for (int i = 0; i < CHECKED_FRAMES; i++) {
        if (at.sp > last || !step_briefly(&at, last + 16, &way)) break;
        hash = mix_frame(hash, at.pc, way);
    }
    while (at.sp <= at.fp && at.fp <= last) {
        const u64 *record = (const u64 *)at.fp;
        at = (struct registers){record[1] & ADDRESS_MASK, (u64)(record + 2), record[0]};
        hash = mix_frame(hash, at.pc, BY_RECORD);
    }
    if (at.sp != last + 16) return 0;
    const u64 *end = (const u64 *)last + 2;
    for (const unsigned short *words = root.frame_words; *words; words++) {
        end += *words;
        hash = mix_frame(hash, end[-1], *words);
    }
    return hash;
}

void doubt_guess(const struct registers *start) {
    if (careful_walks) return;
    careful_walks = CAREFUL_WALKS;
    const struct thread *thread = this_thread;
    struct registers at = *start;
    if (!thread || at.sp < thread->stack_bottom || at.sp >= thread->stack_top) return;
    struct root found = {.stack_bottom = thread->stack_bottom};
    u64 count = 0;
    for (u64 way; step_briefly(&at, thread->stack_top & -8ull, &way);) {
        if (way == BY_RECORD) found.record = at.sp - 16, count = 0;
        else if (count++ < MOST_ROOT_FRAMES) found.frame_words[count - 1] = way;
    }
    if (at.pc || count > MOST_ROOT_FRAMES) return;
    found.frame_words[count] = 0;
    root = found;
}

u64 hash_known_stack(const struct registers *start) {
    struct walk walk = start_walk(start, false);
    if (walk.is_stuck) return 0;
    u64 hash = hash_usual_frames(&walk, 0);
    if (!walk.at.pc) return hash;
    struct walk rest = walk;
    hash = hash_other_frames(&rest, hash);
    return rest.is_stuck ? 0 : hash;
}

u64 hash_stack(const struct registers *start) {
    struct walk walk = start_walk(start, true);
    return hash_other_frames(&walk, 0);
}

bool list_whole_stack(const struct registers *start, struct frames *frames) {
    struct walk walk = start_walk(start, true);
    for (frames->count = 0; step(&walk); frames->addresses[frames->count++] = walk.at.pc)
        if (frames->count == DEEPEST_KEPT_WHOLE) return false;
    return true;
}

void list_folded_stack(const struct registers *start, struct frames *frames) {
    struct walk walk = start_walk(start, true);
    struct fold fold = {.kept = frames->addresses};
    while (fold.count < MOST_HEAP_FRAMES && step(&walk)) fold_frame(&fold, walk.at.pc);
    frames->count = fold.count;
}
