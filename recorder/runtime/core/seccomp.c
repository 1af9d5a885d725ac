/* Obeys the program's own seccomp filters, which may answer a system call of ours by killing it.
 *
 * Each filter is copied before it takes effect, and run here for every call that we are about to
 * make. It is never changed to let ours through, since that would open the program's sandbox. */
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>

#include "core.h"

#if defined(__x86_64__)
#define OUR_ARCHITECTURE AUDIT_ARCH_X86_64
#else
#define OUR_ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

/* From Linux 4.14, which also has the mask for it. */
#define VERDICT_LOG 0x7ffc0000u
#define VERDICT_MASK 0xffff0000u

enum {
    MOST_FILTERS = 63,
    /* As text, they must fit in one environment variable. */
    MOST_INSTRUCTIONS = 8000,
};

/* A set of filters has a bit for each. This one stands for a filter that we had no room for. */
#define FORBIDS_ALL (1ull << MOST_FILTERS)

/* Only ever appended to, under the lock. */
static struct filter {
    const struct sock_filter *code;
    u32 length;
} filters[MOST_FILTERS];
static u32 filter_count;

/* Those that any thread has set, and those that every thread has. */
static u64 all_filters, common_filters;
/* A thread that did not start through us may have any. */
static THREAD_LOCAL bool knows_own_filters;
static THREAD_LOCAL u64 own_filters, proposed_filter;
bool is_filtered, has_unseen_filter;

#define EACH_FILTER(filter, set)                                                       \
    for (const struct filter *filter = filters; filter < filters + filter_count; filter++) \
        if ((set) >> (filter - filters) & 1)

static bool passes(u64 set, const struct seccomp_data *call) {
    EACH_FILTER(filter, set) {
        u32 answer = run_filter(filter->code, filter->length, call) & VERDICT_MASK;
        if (answer != SECCOMP_RET_ALLOW && answer != VERDICT_LOG) return false;
    }
    return !(set & FORBIDS_ALL);
}

/* What a filter that we could not read is likely to forbid, and we can do without. */
static bool is_unusual(const struct seccomp_data *call) {
    if (call->nr == SYS_mmap || call->nr == SYS_mprotect) return call->args[2] & PROT_EXEC;
    return call->nr == SYS_perf_event_open || call->nr == SYS_process_vm_readv || call->nr == SYS_mremap;
}

static bool allows(u64 set, struct seccomp_data *call) {
    if ((has_unseen_filter && is_unusual(call)) || !passes(set, call)) return false;
    /* A clock leads to a signal, and its handler to one more call. */
    if (call->nr != SYS_timer_create && call->nr != SYS_perf_event_open) return true;
    call->nr = SYS_rt_sigreturn;
    return passes(set, call);
}

u64 thread_filters(void) {
    return (knows_own_filters ? own_filters : all_filters) | __atomic_load_n(&common_filters, __ATOMIC_ACQUIRE);
}

void set_thread_filters(u64 set) {
    own_filters = set;
    knows_own_filters = true;
}

bool may_call(long number, long a, long b, long c, long d, long e, long f) {
    struct seccomp_data call = {number, OUR_ARCHITECTURE, (u64)may_call, {a, b, c, d, e, f}};
    return allows(thread_filters() | proposed_filter, &call);
}

long filtered_call(long number, long a, long b, long c, long d, long e, long f) {
    struct seccomp_data call = {number, OUR_ARCHITECTURE, (u64)filtered_call, {a, b, c, d, e, f}};
    return allows(thread_filters(), &call) ? unfiltered_call(number, a, b, c, d, e, f) : -EPERM;
}

/* Gives the bit of a copy. Programs set the same filter in many threads. */
static u64 keep(const struct sock_filter *code, u32 length) {
    static struct sock_filter *unused, *end;
    EACH_FILTER(filter, ~0ull) {
        u64 same = 0, bytes = length * sizeof *code;
        while (filter->length == length && same < bytes && ((u8 *)code)[same] == ((u8 *)filter->code)[same]) same++;
        if (same == bytes) return 1ull << (filter - filters);
    }
    if (!unused && (unused = private_memory(MOST_INSTRUCTIONS * sizeof *code))) end = unused + MOST_INSTRUCTIONS;
    if (filter_count == MOST_FILTERS || end - unused < length) return FORBIDS_ALL;
    copy_bytes(unused, code, length * sizeof *code);
    filters[filter_count] = (struct filter){unused, length};
    unused += length;
    return 1ull << filter_count++;
}

void propose_filter(const struct sock_filter *code, u32 length) {
    proposed_filter = keep(code, length);
}

struct filter_change adopt_filter(bool is_for_all) {
    u64 before = thread_filters(), filter = proposed_filter;
    proposed_filter = 0;
    set_thread_filters(before);
    __atomic_fetch_or(&all_filters, filter, __ATOMIC_RELEASE);
    struct filter_change change = {filter & ~before, is_for_all ? (before | filter) & ~common_filters : 0};
    own_filters |= change.own;
    __atomic_fetch_or(&common_filters, change.common, __ATOMIC_RELEASE);
    __atomic_store_n(&is_filtered, true, __ATOMIC_SEQ_CST);
    return change;
}

void withdraw_filter(struct filter_change change) {
    own_filters &= ~change.own;
    __atomic_fetch_and(&common_filters, ~change.common, __ATOMIC_RELEASE);
}

u64 filters_text_bytes(void) {
    u64 bytes = 0;
    EACH_FILTER(filter, thread_filters()) bytes += 2 * filter->length * sizeof *filter->code + 1;
    return bytes + 1;
}

/* Two letters for each byte, and a full stop after each filter. */
void write_filters(char *text, u64 bytes) {
    const char *end = text + bytes;
    EACH_FILTER(filter, thread_filters()) {
        const u8 *byte = (const u8 *)filter->code, *last = (const u8 *)(filter->code + filter->length);
        if (2 * (last - byte) + 2 > end - text) break;
        for (; byte < last; byte++) *text++ = 'a' + *byte / 16, *text++ = 'a' + *byte % 16;
        *text++ = '.';
    }
    *text = '\0';
}

void inherit_filters(const char *text) {
    set_thread_filters(0);
    u64 room = text ? text_length(text) / 2 : 0, bytes = 0;
    u8 *code = room ? private_memory(room) : NULL;
    while (code && text[0] && (text[0] == '.' || text[1])) {
        if (*text != '.') code[bytes++] = (text[0] - 'a') * 16 + text[1] - 'a', text++;
        else all_filters |= keep((const struct sock_filter *)code, bytes / sizeof(struct sock_filter)), bytes = 0;
        text++;
    }
    common_filters = all_filters;
    is_filtered = all_filters;
    if (code) KERNEL(munmap, code, room);
}
