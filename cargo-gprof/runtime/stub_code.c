/* Writes the stubs' x86-64 code, and their unwind rules.
 *
 * A stub leaves the stack as it is, so return addresses and shadow stacks stay true. It changes the
 * flags and %r11, which the ABI lets anything on the way to a function do. */
#include "stubs.h"

#define PUT(at, text) put(at, text, sizeof text - 1)
/* An instruction whose last four bytes are a number, or the distance to an address. */
#define WITH(at, text, number) put_number(PUT(at, text), number)
#define TOWARDS(at, text, address) put_distance(PUT(at, text), (u64)(address))

/* In hook-x86_64.S. No other architecture gets a plan. */
extern const char missed_fentry[] __attribute__((weak, visibility("hidden")));
extern const char missed_mcount[] __attribute__((weak, visibility("hidden")));

static u8 *put(u8 *at, const char *bytes, size_t count) {
    while (count--) *at++ = *bytes++;
    return at;
}

static u8 *put_number(u8 *at, u32 number) {
    __builtin_memcpy(at, &number, 4);
    return at + 4;
}

static u8 *put_distance(u8 *at, u64 address) {
    return put_number(at, address - (u64)(at + 4));
}

/* If the stub may count, this sets the carry flag and leaves the thread's counters in %r11. */
static u8 *find_counters(u8 *at, const u64 *gate) {
    at = TOWARDS(at, "\x4c\x8b\x1d", gate); /* mov gate(%rip), %r11 */
    return PUT(at, "\x64\x4d\x03\x1b");     /* add %fs:(%r11), %r11 */
}

/* Called in place of the callee. */
static void write_site(u8 *at, const struct stubs *stubs, u32 site, const struct planned_call *call) {
    at = find_counters(at, &stubs->gates->site_calls);
    at = TOWARDS(at, "\x0f\x83", stubs->code_start + call->callee); /* jnc callee */
    at = WITH(at, "\x49\xff\x83", site * sizeof(u64));              /* incq site(%r11) */
    if (call->returns_at_once) PUT(at, "\xc3");                     /* ret */
    else TOWARDS(at, "\xe9", stubs->code_start + call->onward);     /* jmp onward */
}

/* Jumped to in place of the call of the hook. The hook that it calls reads its `jmp onward`. */
static void write_entry(u8 *at, const struct stubs *stubs, u32 entry, const struct planned_call *call) {
    bool has_frame = at >= stubs->mcounts;
    const void *missed = has_frame ? &stubs->header->missed_mcount : &stubs->header->missed_fentry;
    u32 window = window_of(stubs, entry) * ARC_SIZE;
    at = find_counters(at, &stubs->gates->windows);
    at = PUT(at, "\x73\x2a");                                   /*    jnc 2f */
    at = PUT(at, "\x4c\x89\x54\x24\xf8");                       /*    mov %r10, -8(%rsp) */
    at = has_frame ? PUT(at, "\x4c\x8b\x55\x08")                /*    mov 8(%rbp), %r10 */
                   : PUT(at, "\x4c\x8b\x14\x24");               /* or mov (%rsp), %r10 */
    at = PUT(at, "\x45\x88\xd3");                               /*    mov %r10b, %r11b */
    at = PUT(at, "\x49\xc1\xe3\x05");                           /*    shl $ARC_SHIFT, %r11 */
    at = WITH(at, "\x4d\x39\x93", window + ARC_CALLER);         /*    cmp %r10, caller(%r11) */
    at = PUT(at, "\x4c\x8b\x54\x24\xf8");                       /*    mov -8(%rsp), %r10 */
    at = PUT(at, "\x75\x0c");                                   /*    jne 2f */
    at = WITH(at, "\x49\xff\x83", window + ARC_CALLS);          /*    incq calls(%r11) */
    at = TOWARDS(at, "\xe9", stubs->code_start + call->onward); /* 1: jmp onward */
    at = TOWARDS(at, "\xff\x15", missed);                       /* 2: call *missed(%rip) */
    PUT(at, "\xeb\xf3");                                        /*    jmp 1b */
}

/* The new instruction fills the same five or six bytes, so a thread that is inside the old call
 * returns to the right place. */
static void reroute(u8 *copy, const struct stubs *stubs, const struct planned_call *call, u8 opcode,
                    const u8 *stub) {
    u8 *end = copy + call->end;
    if (call->end - call->start == 6) end[-6] = 0x67; /* addr32, as linkers pad a call */
    end[-5] = opcode;
    put_number(end - 4, (u64)stub - (stubs->code_start + call->end));
}

static u8 *write_frame_rules(u8 *at, const u8 *common, const u8 *start, const u8 *end) {
    at = put_number(at, 20);
    at = put_number(at, at - common);
    at = put_number(at, start - at);
    at = put_number(at, end - start);
    return PUT(at, "\0");
}

/* An .eh_frame_hdr without a table, and the .eh_frame that it points to. */
static void write_unwind_rules(const struct stubs *stubs) {
    u8 *common = WITH(stubs->header->unwind_rules, "\x01\x1b\xff\xff", 4);
    /* The frame begins at %rsp + 8, below which is the return address. */
    u8 *at = PUT(common, "\x14\0\0\0\0\0\0\0\x01zR\0\x01\x78\x10\x01\x1b\x0c\x07\x08\x90\x01\0\0");
    at = write_frame_rules(at, common, stubs->sites, stubs->mcounts);
    at = PUT(at, "\0\0\0\0\0\0\0");
    at = write_frame_rules(at, common, stubs->mcounts, stubs->end);
    /* After a prologue it begins at %rbp + 16, and holds the caller's %rbp. */
    PUT(at, "\x0c\x06\x10\x86\x02\0\0");
}

void lay_out_stubs(struct stubs *stubs, const struct stub_plan *plan, u8 *start) {
    stubs->site_count = plan->site_count;
    stubs->entry_count = plan->fentry_count + plan->mcount_count;
    stubs->gates = (struct counters *)start;
    stubs->header = (struct stub_header *)(start + PAGE_BYTES);
    stubs->sites = (u8 *)(stubs->header + 1);
    stubs->fentries = stubs->sites + (((u64)plan->site_count * SITE_STUB_BYTES + 63) & -64);
    stubs->mcounts = stubs->fentries + (u64)plan->fentry_count * ENTRY_STUB_BYTES;
    stubs->end = stubs->mcounts + (u64)plan->mcount_count * ENTRY_STUB_BYTES;
}

void write_stubs(const struct stubs *stubs, const struct stub_plan *plan, u8 *copy) {
    enum { CALL = 0xe8, JUMP = 0xe9 };
    stubs->header->missed_fentry = missed_fentry;
    stubs->header->missed_mcount = missed_mcount;
    write_unwind_rules(stubs);
    const struct planned_call *call = plan->calls;
    for (u32 site = 0; site < stubs->site_count; site++, call++) {
        u8 *stub = stubs->sites + (u64)site * SITE_STUB_BYTES;
        write_site(stub, stubs, site, call);
        reroute(copy, stubs, call, CALL, stub);
    }
    for (u32 entry = 0; entry < stubs->entry_count; entry++, call++) {
        u8 *stub = stubs->fentries + (u64)entry * ENTRY_STUB_BYTES;
        write_entry(stub, stubs, entry, call);
        reroute(copy, stubs, call, JUMP, stub);
    }
}
