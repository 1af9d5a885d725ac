/* Walks a stack inside the program, by the rules of `.eh_frame`. Each return address has its rule read once.
 *
 * The command unwinds the top of a sample's stack from a copy. This is for where no copy would do: the
 * rest of a deep stack, and the stack of every allocation. */
#pragma once

#include "../core/core.h"

#if defined(__x86_64__)
#define ADDRESS_MASK (~0ull)
#define RECORDS_LOSE_SP false
/* An epilogue's rules still point at registers that it has popped. */
enum { RED_ZONE_BYTES = 128 };
#else
/* Above these bits there may be a pointer authentication code. */
#define ADDRESS_MASK ((1ull << 48) - 1)
/* A frame record may lie anywhere in its frame, so it does not tell where that ends. */
#define RECORDS_LOSE_SP true
enum { RED_ZONE_BYTES = 0 };
#endif

#pragma GCC visibility push(hidden)

/* rules.c */

enum rule_kind {
    RULE_UNKNOWN,
    /* The frame pointer leads to the caller's, with the return address above it. */
    RULE_FRAME_RECORD,
    /* The frame ends `end` words above that register. */
    RULE_FROM_SP,
    RULE_FROM_FP,
    /* The loop that touches each page of a large frame runs down to %r11. */
    RULE_FROM_PROBE_END,
    /* A frame record, in a frame whose end is stored `end` words above the frame pointer. */
    RULE_REALIGNED,
    RULE_SIGNAL,
    RULE_ROOT,
};

/* How to get from a frame to its caller's. */
union rule {
    struct {
        u64 kind : 3;
        i64 end : 29;
        /* Where these are saved, in words from the frame's end. 0 if they are not. */
        i64 return_address : 16, fp : 16;
    };
    u64 bits;
};

/* The rule for the frame that `return_address` leads into. Wants the lock. */
union rule read_rule(u64 return_address);

/* walk.c */

struct registers {
    u64 pc, sp, fp;
};

/* How a frame was left: one of these, or else the words of a frame with a brief. */
enum { END_BITS = 10, BY_RECORD = 0, BY_OTHER_RULE = 1 << END_BITS };

struct walk {
    struct registers at;
    /* Memory that is known to be there. */
    u64 readable, readable_bytes;
    /* Of the last step: its way, and where it found the return address. */
    u64 way, return_place;
    /* %r11, where the walk starts at an interrupted instruction. */
    u64 probe_end;
    int signal_frames;
    bool is_sp_lost, is_at_root;
    /* Without the lock, a walk ends at the first rule that is yet to be read. */
    bool has_lock, is_stuck;
};

/* Most of the return addresses that have one of the usual rules, each with that rule in its upper
 * bits. They are all 0 for a frame record. Neighbours share a cache line. */
enum { BRIEF_PLACES = 1 << 16, END_SHIFT = 48, FP_SHIFT = END_SHIFT + END_BITS };
#define BRIEF_ROOT (1ull << FP_SHIFT)
extern u64 briefs[BRIEF_PLACES];
/* Another library may take the place of one that is gone. So the rules hold while this is `modules_unloaded`. */
extern u64 unloads_of_rules;

/* Wants the lock. */
void forget_rules(void);
/* As `step`, for any frame. */
bool step_by_rule(struct walk *walk);

#pragma GCC visibility pop

/* Two calls may be as little as five bytes apart. */
INLINE u64 *brief_place(u64 return_address) {
    return &briefs[return_address / 4 % BRIEF_PLACES];
}

INLINE u64 frame_words(u64 brief) {
    return (brief >> END_SHIFT) % (1 << END_BITS);
}

/* `start` is at a return address. It may be stuck at once, and must then take no step. */
INLINE struct walk start_walk(const struct registers *start, bool has_lock) {
    if (has_lock && unloads_of_rules != modules_unloaded) forget_rules();
    const struct thread *thread = this_thread;
    u64 sp = start->sp;
    bool is_own = thread && thread->stack_bottom <= sp && sp < thread->stack_top;
    u64 end = is_own ? thread->stack_top & -8ull : (sp | (PAGE_BYTES - 1)) + 1;
    return (struct walk){*start, sp, end - sp, BY_RECORD, 0, 0, 0, false, false, has_lock, unloads_of_rules != modules_unloaded};
}

/* What `step` does, if the frame has a brief and ends by `limit`. Past the root, the pc is 0. */
INLINE bool step_briefly(struct registers *at, u64 limit, u64 *way) {
    u64 brief = __atomic_load_n(brief_place(at->pc), __ATOMIC_RELAXED) ^ at->pc;
    if (!brief) {
        if (!LIKELY(at->sp <= at->fp && at->fp <= limit - 16)) return false;
        const u64 *record = (const u64 *)at->fp;
        *at = (struct registers){record[1] & ADDRESS_MASK, (u64)(record + 2), record[0]};
        *way = BY_RECORD;
        return true;
    }
    if (brief == BRIEF_ROOT) at->pc = 0;
    const u64 *end = (const u64 *)at->sp + (*way = frame_words(brief));
    if (brief << (64 - END_SHIFT) || !*way || (u64)end > limit) return false;
    *at = (struct registers){end[-1], (u64)end, brief >> FP_SHIFT ? *(end - (brief >> FP_SHIFT)) : at->fp};
    return true;
}

/* Moves to the caller. False if there is none. */
INLINE bool step(struct walk *walk) {
    struct registers at = walk->at;
    if (at.sp < walk->readable || !step_briefly(&at, walk->readable + walk->readable_bytes, &walk->way))
        return step_by_rule(walk);
    walk->at = at;
    walk->return_place = at.sp - 8;
    walk->is_sp_lost = RECORDS_LOSE_SP;
    return at.pc;
}
