/* Walks the stack of an allocation. Each return address has its rule read once.
 *
 * A stack's hash is of its return addresses, each with the way in which it was reached. So a walk may
 * guess at the rules: if that gives the hash of a known stack, then every guess was right. */
#include <ucontext.h>

#include "heap.h"

#if defined(__x86_64__)
#define ADDRESS_MASK (~0ull)
#define RECORDS_LOSE_SP false
#else
/* Above these bits there may be a pointer authentication code. */
#define ADDRESS_MASK ((1ull << 48) - 1)
/* A frame record may lie anywhere in its frame, so it does not tell where that ends. */
#define RECORDS_LOSE_SP true
#endif

/* Only a damaged stack, which might go round in a circle, has more. */
enum { MOST_SIGNAL_FRAMES = 64 };

/* From return address to rule. It is read without a lock: so a key never moves or goes, and an
 * outgrown table stays. */
static struct map *rules = &empty_map;
static u64 unloads_seen;

/* Most of the return addresses that have one of the usual rules, each with that rule in its upper
 * bits. They are all 0 for a frame record. Neighbours share a cache line. */
enum { BRIEF_PLACES = 1 << 15, END_SHIFT = 48, END_BITS = 10, FP_SHIFT = END_SHIFT + END_BITS };
#define BRIEF_ROOT (1ull << FP_SHIFT)
static u64 briefs[BRIEF_PLACES];

INLINE u64 *brief_place(u64 return_address) {
    return (u64 *)((char *)briefs + (return_address & (sizeof briefs - sizeof *briefs)));
}

/* 0 for a frame record, and for a rule that is not usual. */
INLINE u64 brief_of(union rule rule) {
    bool is_usual = rule.kind == RULE_FROM_SP && rule.return_address == -1 && !RECORDS_LOSE_SP &&
                    0 < rule.end && rule.end < 1 << END_BITS && 0 <= -rule.fp && -rule.fp <= rule.end &&
                    -rule.fp < 1 << (64 - FP_SHIFT);
    return is_usual ? (u64)rule.end << END_SHIFT | (u64)-rule.fp << FP_SHIFT : 0;
}

static void note_brief(u64 return_address, union rule rule) {
    u64 brief = rule.kind == RULE_ROOT ? BRIEF_ROOT : brief_of(rule);
    if ((brief || rule.kind == RULE_FRAME_RECORD) && !(return_address >> END_SHIFT))
        __atomic_store_n(brief_place(return_address), return_address | brief, __ATOMIC_RELAXED);
}

INLINE u64 frame_words(u64 brief) {
    return (brief >> END_SHIFT) % (1 << END_BITS);
}

/* A way is one of these, or else the words of a frame with a usual rule. */
enum { BY_RECORD, BY_OTHER_RULE = 1 << END_BITS };

INLINE u64 mix_frame(u64 hash, u64 return_address, u64 way) {
    return mix(hash, return_address ^ way << END_SHIFT);
}

struct walk {
    struct registers at;
    /* Memory that is known to be there. */
    u64 readable, readable_bytes;
    /* That of the last step. */
    u64 way;
    int signal_frames;
    bool is_sp_lost;
    /* Without the process's lock, a walk ends at the first rule that is yet to be read. */
    bool has_lock, is_stuck;
};

/* Another library may take the place of one that is gone. */
static __attribute__((noinline)) void forget_rules(void) {
    for (u64 i = 0; unloads_seen != modules_unloaded && i <= rules->mask; i++) {
        __atomic_store_n(&rules->entries[i].value, 0, __ATOMIC_RELAXED);
        __atomic_store_n(brief_place(rules->entries[i].key), 0, __ATOMIC_RELAXED);
    }
    unloads_seen = modules_unloaded;
}

static __attribute__((noinline)) union rule learn_rule(u64 return_address) {
    refresh_modules();
    union rule rule = read_rule(return_address);
    struct map *map = map_is_full(rules) ? map_grown(rules) : rules;
    if (map) {
        struct map_entry *entry = map_find(map, return_address);
        map->used += !entry->key;
        __atomic_store_n(&entry->key, return_address, __ATOMIC_RELAXED);
        __atomic_store_n(&entry->value, rule.bits, __ATOMIC_RELEASE);
        __atomic_store_n(&rules, map, __ATOMIC_RELEASE);
        note_brief(return_address, rule);
    }
    return rule;
}

INLINE union rule rule_at(struct walk *walk) {
    u64 return_address = walk->at.pc;
    struct map_entry *entry = map_find(__atomic_load_n(&rules, __ATOMIC_ACQUIRE), return_address);
    union rule rule = {.bits = __atomic_load_n(&entry->value, __ATOMIC_ACQUIRE)};
    /* An empty entry may just have been filled for another address. */
    bool is_known = rule.bits && __atomic_load_n(&entry->key, __ATOMIC_RELAXED) == return_address;
    if (LIKELY(is_known)) return rule;
    walk->is_stuck = !walk->has_lock;
    return walk->has_lock ? learn_rule(return_address) : (union rule){.kind = RULE_UNKNOWN};
}

INLINE struct walk start_walk(const struct registers *start, bool has_lock) {
    if (has_lock && unloads_seen != modules_unloaded) forget_rules();
    const struct thread *thread = this_thread;
    u64 sp = start->sp;
    bool is_own = thread && thread->stack_bottom <= sp && sp < thread->stack_top;
    u64 end = is_own ? thread->stack_top & -8ull : (sp | (PAGE_BYTES - 1)) + 1;
    return (struct walk){*start, sp, end - sp, BY_RECORD, 0, false, has_lock, false};
}

/* 0 if it is not there. Off the thread's own stack, each page costs a system call. */
INLINE u64 word_at(struct walk *walk, u64 address) {
    address &= -8ull;
    if (!LIKELY(address - walk->readable < walk->readable_bytes)) {
        if (!is_readable(address)) return 0;
        walk->readable = address & -(u64)PAGE_BYTES;
        walk->readable_bytes = PAGE_BYTES;
    }
    return *(const u64 *)address;
}

INLINE struct registers interrupted(struct walk *walk) {
#if defined(__x86_64__)
    u64 saved = walk->at.sp + offsetof(ucontext_t, uc_mcontext.gregs);
    enum { PC = REG_RIP, SP = REG_RSP, FP = REG_RBP };
#else
    u64 saved = walk->at.sp + sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs);
    enum { PC = 32, SP = 31, FP = 29 };
#endif
    /* As if the instruction were a call that returns to its second byte. */
    return (struct registers){word_at(walk, saved + 8 * PC) + 1, word_at(walk, saved + 8 * SP),
                              word_at(walk, saved + 8 * FP)};
}

/* Moves to the caller. False if there is none. */
INLINE bool step(struct walk *walk) {
    struct registers *at = &walk->at;
    union rule rule = rule_at(walk);
    u64 end, fp = at->fp;
    if (walk->is_sp_lost && rule.kind == RULE_FROM_SP) rule.kind = RULE_FRAME_RECORD;
    walk->is_sp_lost = RECORDS_LOSE_SP && rule.kind == RULE_FRAME_RECORD;
    walk->way = rule.kind == RULE_FRAME_RECORD ? BY_RECORD : frame_words(brief_of(rule)) ?: BY_OTHER_RULE;
    if (LIKELY(rule.kind == RULE_FRAME_RECORD) || rule.kind == RULE_REALIGNED) {
        end = rule.kind == RULE_REALIGNED ? word_at(walk, fp + 8 * rule.end) : fp + 16;
        at->fp = word_at(walk, fp);
        at->pc = word_at(walk, fp + 8);
    } else if (rule.kind == RULE_FROM_SP || rule.kind == RULE_FROM_FP) {
        end = (rule.kind == RULE_FROM_SP ? at->sp : fp) + 8 * rule.end;
        if (rule.fp) at->fp = word_at(walk, end + 8 * rule.fp);
        at->pc = word_at(walk, end + 8 * rule.return_address);
    } else if (rule.kind == RULE_SIGNAL) {
        *at = interrupted(walk);
        return walk->signal_frames++ < MOST_SIGNAL_FRAMES;
    } else {
        return false;
    }
    bool goes_up = end > at->sp;
    at->sp = end;
    at->pc &= ADDRESS_MASK;
    return goes_up && at->pc;
}

/* What `step` does, if the frame has a brief and ends by `limit`. Past the root, the pc is 0. */
INLINE bool step_briefly(struct registers *at, u64 limit, u64 *way) {
    u64 brief = __atomic_load_n(brief_place(at->pc), __ATOMIC_RELAXED) ^ at->pc;
    if (LIKELY(!brief)) {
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
    while (walk->at.pc && step(walk)) hash = hash_usual_frames(walk, mix_frame(hash, walk->at.pc, walk->way));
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
    if (unloads_seen != modules_unloaded) return 0;
    struct walk walk = start_walk(start, false);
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
