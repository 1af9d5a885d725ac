/* Keeps the rules that have been read, and steps by them. */
#include <ucontext.h>

#include "../core/map.h"
#include "unwind.h"

/* Only a damaged stack, which might go round in a circle, has more. */
enum { MOST_SIGNAL_FRAMES = 64 };

/* From return address to rule. It is read without a lock: so a key never moves or goes, and an
 * outgrown table stays. */
static struct map *rules = &empty_map;
u64 briefs[BRIEF_PLACES], unloads_of_rules;

/* 0 for a frame record, and for a rule that is not usual. */
static u64 brief_of(union rule rule) {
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

void forget_rules(void) {
    for (u64 i = 0; i <= rules->mask; i++) {
        __atomic_store_n(&rules->entries[i].value, 0, __ATOMIC_RELAXED);
        __atomic_store_n(brief_place(rules->entries[i].key), 0, __ATOMIC_RELAXED);
    }
    unloads_of_rules = modules_unloaded;
}

static union rule learn_rule(u64 return_address) {
    refresh_modules();
    union rule rule = read_rule(events.true_return_address ? events.true_return_address(return_address) : return_address);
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

static union rule rule_at(struct walk *walk) {
    u64 return_address = walk->at.pc;
    struct map_entry *entry = map_find(__atomic_load_n(&rules, __ATOMIC_ACQUIRE), return_address);
    union rule rule = {.bits = __atomic_load_n(&entry->value, __ATOMIC_ACQUIRE)};
    /* An empty entry may just have been filled for another address. */
    bool is_known = rule.bits && __atomic_load_n(&entry->key, __ATOMIC_RELAXED) == return_address;
    if (LIKELY(is_known)) return rule;
    walk->is_stuck = !walk->has_lock;
    return walk->has_lock ? learn_rule(return_address) : (union rule){.kind = RULE_UNKNOWN};
}

/* 0 if it is not there. Off the thread's own stack, each page costs a system call. */
static u64 word_at(struct walk *walk, u64 address) {
    address &= -8ull;
    if (!LIKELY(address - walk->readable < walk->readable_bytes)) {
        if (!is_readable(address)) return 0;
        walk->readable = address & -(u64)PAGE_BYTES;
        walk->readable_bytes = PAGE_BYTES;
    }
    return *(const u64 *)address;
}

static u64 return_address_at(struct walk *walk, u64 place) {
    return word_at(walk, walk->return_place = place);
}

static struct registers interrupted(struct walk *walk) {
#if defined(__x86_64__)
    u64 saved = walk->at.sp + offsetof(ucontext_t, uc_mcontext.gregs);
    enum { PC = REG_RIP, SP = REG_RSP, FP = REG_RBP };
#else
    u64 saved = walk->at.sp + sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs);
    enum { PC = 32, SP = 31, FP = 29 };
#endif
    /* As if the instruction were a call that returns to its second byte. */
    return (struct registers){return_address_at(walk, saved + 8 * PC) + 1, word_at(walk, saved + 8 * SP),
                              word_at(walk, saved + 8 * FP)};
}

bool step_by_rule(struct walk *walk) {
    struct registers *at = &walk->at;
    union rule rule = rule_at(walk);
    u64 end, fp = at->fp;
    if (walk->is_sp_lost && rule.kind == RULE_FROM_SP) rule.kind = RULE_FRAME_RECORD;
    walk->is_sp_lost = RECORDS_LOSE_SP && rule.kind == RULE_FRAME_RECORD;
    walk->way = rule.kind == RULE_FRAME_RECORD ? BY_RECORD : frame_words(brief_of(rule)) ?: BY_OTHER_RULE;
    if (rule.kind == RULE_FRAME_RECORD || rule.kind == RULE_REALIGNED) {
        end = rule.kind == RULE_REALIGNED ? word_at(walk, fp + 8 * (i64)rule.end) : fp + 16;
        at->fp = word_at(walk, fp);
        at->pc = return_address_at(walk, fp + 8);
    } else if (rule.kind == RULE_FROM_SP || rule.kind == RULE_FROM_FP || rule.kind == RULE_FROM_PROBE_END) {
        end = (rule.kind == RULE_FROM_SP ? at->sp : rule.kind == RULE_FROM_FP ? fp : walk->probe_end) + 8 * (i64)rule.end;
        if (rule.fp) at->fp = word_at(walk, end + 8 * rule.fp);
        at->pc = return_address_at(walk, end + 8 * rule.return_address);
    } else if (rule.kind == RULE_SIGNAL) {
        *at = interrupted(walk);
        return walk->signal_frames++ < MOST_SIGNAL_FRAMES;
    } else {
        walk->is_at_root = rule.kind == RULE_ROOT;
        return false;
    }
    bool goes_up = end > at->sp;
    at->sp = end;
    at->pc &= ADDRESS_MASK;
    return goes_up && at->pc;
}
