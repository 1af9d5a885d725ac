/* Copies the top of a stack for the command to unwind, and walks what lies beyond that. */
#include "../unwind/unwind.h"
#include "sample.h"

enum {
    /* A stack is followed this far. The rest of its middle is left out. */
    MOST_FOLLOWED = 1 << 15,
    /* Off the thread's own stack each page costs a system call. */
    MOST_FOREIGN_FOLLOWED = 256,
    /* Folding a frame into so many others takes as long as one more step. */
    FOLDED_FOR_A_STEP = 64,
    /* Where the outermost frames are looked for, and how many of them are kept. */
    OUTERMOST_BYTES = 32 << 10,
    OUTERMOST_FRAMES = 512,
    /* So many frames in a row are no accident. */
    FRAMES_OF_A_CHAIN = 8,
    LONGEST_PROBE_BYTES = 1 << 30,
};

/* Whether all from `address` to the top of the thread's stack is known to be mapped. */
static bool is_live(u64 address, const struct thread *thread) {
    return thread->stack_bottom <= address && address < thread->stack_top;
}

static u64 copy_end(const struct sample *sample) {
    return sample->stack_start + sample->stack_words * 8ull;
}

/* Gives whether that is all of the stack. */
static bool copy_top(struct sample *sample, const struct thread *thread) {
    u64 sp = sample->sp & -8ull, start = sp - RED_ZONE_BYTES;
    bool is_own = is_live(sp, thread) && start >= thread->stack_bottom + PAGE_BYTES;
    if (is_own) {
        u64 words = (thread->stack_top - start) / 8;
        sample->stack_words = words < STACK_WORDS ? words : STACK_WORDS;
        copy_bytes(sample->stack, (const void *)start, sample->stack_words * 8ull);
    } else {
        if (!is_readable(start)) start = sp;
        sample->stack_words = read_safely(sample->stack, start, sizeof sample->stack) / 8;
    }
    sample->stack_start = start;
    return is_own && sample->stack_words < STACK_WORDS;
}

/* Adds the frame that the walk is at, and its callers. */
static void follow(struct sample *sample, const struct thread *thread, struct walk *walk, u32 room) {
    i64 steps = is_live(walk->at.sp, thread) ? MOST_FOLLOWED : MOST_FOREIGN_FOLLOWED;
    struct fold fold = {.kept = sample->outer + sample->outer_count};
    do {
        fold_frame(&fold, walk->at.pc);
        steps -= 1 + fold.count / FOLDED_FOR_A_STEP;
    } while (steps > 0 && sample->outer_count + fold.count < room && step(walk));
    sample->outer_count += fold.count;
}

/* As if the word at `place` were a return address, above the frame pointer that its callee saved. */
static struct walk walk_from(const u64 *place) {
    struct walk walk = start_walk(&(struct registers){*place & ADDRESS_MASK, (u64)(place + 1), place[-1]}, true);
    walk.is_sp_lost = RECORDS_LOSE_SP;
    return walk;
}

static u32 chain_length(const u64 *place) {
    struct walk walk = walk_from(place);
    u32 length = 0;
    for (; length < FRAMES_OF_A_CHAIN && module_at(walk.at.pc - 1); length++)
        if (!step(&walk)) return walk.is_at_root ? length : 0;
    return length < FRAMES_OF_A_CHAIN ? 0 : length;
}

/* Adds a gap, and then the longest chain of frames near the top of the stack, above `reached`. */
static void add_outermost(struct sample *sample, const struct thread *thread, u64 reached) {
    sample->outer[sample->outer_count++] = 0;
    /* A stale word may point into a library that is just going. */
    if (process.unloading) return;
    u64 lowest = thread->stack_top - OUTERMOST_BYTES;
    const u64 *place = (const u64 *)((lowest > reached ? lowest : reached) & -8ull), *best = NULL;
    for (u32 longest = 0; (u64)(++place + 1) < thread->stack_top && longest < FRAMES_OF_A_CHAIN;) {
        u32 length = chain_length(place);
        if (length > longest) longest = length, best = place;
    }
    if (!best) return;
    /* Its first frame may be a dead one that still leads into the living chain. */
    struct walk walk = walk_from(best);
    if (step(&walk)) follow(sample, thread, &walk, MOST_OUTER);
}

/* Starts at the first frame that the command cannot step out of: for want of its return address, or of %r11. */
static void walk_beyond_copy(struct sample *sample, const struct thread *thread, u64 probe_end) {
    /* As if the instruction were a call that returns to its second byte. */
    struct walk walk = start_walk(&(struct registers){sample->pc + 1, sample->sp, sample->fp}, true);
    walk.probe_end = probe_end;
    if (is_live(sample->sp - RED_ZONE_BYTES, thread)) walk.readable -= RED_ZONE_BYTES, walk.readable_bytes += RED_ZONE_BYTES;
    bool is_beyond = probe_end && read_rule(walk.at.pc).kind == RULE_FROM_PROBE_END;
    for (struct registers last = walk.at; step(&walk); last = walk.at) {
        is_beyond |= walk.return_place < sample->stack_start || walk.return_place >= copy_end(sample);
        if (!is_beyond) continue;
        sample->outer_frame = RECORDS_LOSE_SP ? last.fp : last.sp;
        follow(sample, thread, &walk, MOST_OUTER - OUTERMOST_FRAMES);
        break;
    }
    u64 reached = sample->outer_count && walk.at.sp > copy_end(sample) ? walk.at.sp : copy_end(sample);
    if (!walk.is_at_root && is_live(sample->sp, thread) && is_live(reached + 16, thread))
        add_outermost(sample, thread, reached);
}

void copy_stack(struct sample *sample, const struct thread *thread, u64 probe_end) {
    sample->outer_frame = sample->outer_count = 0;
    bool may_be_probing = sample->sp - probe_end < LONGEST_PROBE_BYTES && (sample->sp - probe_end) % PAGE_BYTES == 0;
    if (copy_top(sample, thread) && !may_be_probing) return;
    lock();
    walk_beyond_copy(sample, thread, may_be_probing ? probe_end : 0);
    unlock();
}
