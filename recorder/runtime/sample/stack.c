/* Copies what the command needs to unwind a stack: its top, and the frame records beyond that.
 *
 * Nothing is interpreted here. A link is only a pair of words and their address, so one that comes
 * from a wrong guess does no harm: the unwinder never asks for it. */
#include "sample.h"

enum {
#if defined(__x86_64__)
    /* An epilogue's unwind rules still point at registers that it has popped. */
    RED_ZONE_BYTES = 128,
#else
    RED_ZONE_BYTES = 0,
#endif
    MOST_GUESSES = 32,
    LINKS_OF_A_GUESS = 8,
    /* A chain is followed this far. The rest of its middle is left out. */
    MOST_FOLLOWED = 1 << 15,
    /* Off the thread's own stack each step costs a system call. */
    MOST_FOREIGN_FOLLOWED = 256,
    /* Folding a frame into so many others takes as long as one more step. */
    FOLDED_FOR_A_STEP = 64,
    /* Where the outermost frames are looked for, and how many of them are kept. */
    OUTERMOST_BYTES = 32 << 10,
    OUTERMOST_FRAMES = 512,
};

/* Above these bits there may be a pointer authentication code. */
#define CODE_ADDRESS_MASK ((1ull << 48) - 1)

_Static_assert(MOST_LINKS >= (MOST_GUESSES + 1) * LINKS_OF_A_GUESS, "every guess has room");

/* Whether all from `address` to the top of the thread's stack is known to be mapped. */
static bool is_live(u64 address, const struct sample *sample, const struct thread *thread) {
    return thread->stack_bottom <= sample->sp && sample->sp <= address &&
           address < thread->stack_top && thread->stack_top - address >= 16;
}

static bool is_copied(u64 address, const struct sample *sample) {
    return address - sample->stack_start < sample->stack_words * 8ull &&
           address + 8 - sample->stack_start < sample->stack_words * 8ull;
}

static void copy_top(struct sample *sample, const struct thread *thread) {
    u64 sp = sample->sp & -8ull, start = sp - RED_ZONE_BYTES;
    if (is_live(sample->sp, sample, thread) && start >= thread->stack_bottom + PAGE_BYTES) {
        u64 words = (thread->stack_top - start) / 8;
        sample->stack_words = words < STACK_WORDS ? words : STACK_WORDS;
        copy_bytes(sample->stack, (const void *)start, sample->stack_words * 8ull);
    } else {
        if (!is_readable(start)) start = sp;
        sample->stack_words = read_safely(sample->stack, start, sizeof sample->stack) / 8;
    }
    sample->stack_start = start;
    sample->link_count = sample->outer_count = 0;
}

/* Gives the caller's frame, or 0 at the end of the chain. */
static u64 read_link(struct link *link, u64 frame, const struct sample *sample,
                     const struct thread *thread) {
    u64 words[2] = {0, 0};
    if (is_live(frame, sample, thread))
        copy_bytes(words, (const void *)frame, sizeof words);
    else
        read_safely(words, frame, sizeof words);
    *link = (struct link){frame, words[0], words[1]};
    return words[0] > frame && words[0] % 8 == 0 ? words[0] : 0;
}

/* Gives the frame at which the chain goes on, or 0. */
static u64 start_chain(struct sample *sample, const struct thread *thread, u64 frame) {
    for (int i = 0; frame && i < LINKS_OF_A_GUESS; i++) {
        frame = read_link(&sample->links[sample->link_count], frame, sample, thread);
        sample->link_count++;
    }
    return frame;
}

static bool is_new_frame(u64 word, const struct sample *sample, const struct thread *thread) {
    if (word % 8 || !is_live(word, sample, thread) || is_copied(word, sample)) return false;
    for (u32 i = 0; i < sample->link_count; i++)
        if (sample->links[i].address == word) return false;
    return module_at(((const u64 *)word)[1] & CODE_ADDRESS_MASK);
}

/* Gives the frame at which a long chain goes on, or 0. */
static u64 start_frame_chains(struct sample *sample, const struct thread *thread) {
    u64 frame = sample->fp;
    while (frame % 8 == 0 && is_copied(frame, sample)) {
        u64 caller_frame = sample->stack[(frame - sample->stack_start) / 8];
        /* From a signal stack, the chain may lead down to the stack that was interrupted. */
        frame = caller_frame > frame || !is_copied(caller_frame, sample) ? caller_frame : 0;
    }
    u64 long_chain = frame % 8 ? 0 : start_chain(sample, thread, frame);
    if (long_chain || sample->stack_words < STACK_WORDS) return long_chain;

    /* libc uses the frame pointer as a plain register, after saving it somewhere in the copy. */
    lock();
    for (u32 i = 0, guesses = 0; i < sample->stack_words && guesses < MOST_GUESSES; i++) {
        if (!is_new_frame(sample->stack[i], sample, thread)) continue;
        guesses++;
        u64 rest = start_chain(sample, thread, sample->stack[i]);
        if (rest && (!long_chain || rest < long_chain)) long_chain = rest;
    }
    unlock();
    return long_chain;
}

/* Gives the frame at which it had to stop, or 0. */
static u64 follow(struct sample *sample, const struct thread *thread, u64 frame, u32 room) {
    i64 steps = is_live(frame, sample, thread) ? MOST_FOLLOWED : MOST_FOREIGN_FOLLOWED;
    struct fold fold = {.kept = sample->outer + sample->outer_count};
    for (struct link link; frame && steps > 0 && sample->outer_count + fold.count < room;) {
        frame = read_link(&link, frame, sample, thread);
        if (link.return_address) fold_frame(&fold, link.return_address);
        steps -= 1 + fold.count / FOLDED_FOR_A_STEP;
    }
    sample->outer_count += fold.count;
    return frame;
}

/* How many frame records in a row lead up from `frame`. Wants the lock. */
static u32 chain_length(u64 frame, const struct sample *sample, const struct thread *thread) {
    u32 length = 0;
    for (struct link link; is_live(frame, sample, thread) && length < LINKS_OF_A_GUESS; length++) {
        frame = read_link(&link, frame, sample, thread);
        if (!frame || !module_at(link.return_address & CODE_ADDRESS_MASK)) break;
    }
    return length;
}

/* The start of the longest chain near the top of the stack, above `reached`; or 0. */
static u64 find_outermost(const struct sample *sample, const struct thread *thread, u64 reached) {
    u64 lowest = (thread->stack_top - OUTERMOST_BYTES) & -8ull, best = 0;
    u32 longest = 0;
    if (!is_live(reached, sample, thread)) return 0;
    lock();
    for (u64 frame = lowest > reached ? lowest : reached;
         frame < thread->stack_top && longest < LINKS_OF_A_GUESS; frame += 8) {
        u32 length = chain_length(frame, sample, thread);
        if (length > longest) longest = length, best = frame;
    }
    unlock();
    /* Its first record may be a dead one that still points into the living chain. */
    return best ? *(const u64 *)best : 0;
}

static void finish_frame_chain(struct sample *sample, const struct thread *thread, u64 frame) {
    sample->outer_frame = frame;
    frame = follow(sample, thread, frame, MOST_OUTER - OUTERMOST_FRAMES);
    if (!frame) return;
    sample->outer[sample->outer_count++] = 0;
    follow(sample, thread, find_outermost(sample, thread, frame), MOST_OUTER);
}

void copy_stack(struct sample *sample, const struct thread *thread) {
    copy_top(sample, thread);
    finish_frame_chain(sample, thread, start_frame_chains(sample, thread));
}
