/* Writes the stubs' x86-64 code, and their unwind rules.
 *
 * A stub leaves the stack as it is, so return addresses and shadow stacks stay true. It changes only
 * the flags: some calling conventions keep a value or pass an argument even in %r11. A register that
 * it needs waits in the red zone, which signals spare. */
#include "stubs.h"

#define PUT(pen, text) put(pen, text, sizeof text - 1)
/* An instruction whose last four bytes are a number, or the distance to an address. */
#define WITH(pen, text, number) (PUT(pen, text), put_number(pen, number))
#define TOWARDS(pen, text, address) (PUT(pen, text), put_distance(pen, (u64)(address)))

enum {
    /* Processors fetch such blocks, and some are slow with a branch that lies across two. */
    BLOCK_BYTES = 32,
    /* More than a stub takes for each of its callers, and than it takes beside them. */
    PART_BYTES = 8 * BLOCK_BYTES,
    SHORT_BRANCH_BYTES = 2,
    NOP = 0x90,
};

/* The registers that a stub has saved, and uses. */
enum saved { NOTHING, R11, R11_AND_R10 };

enum condition { EQUAL = 4, UNEQUAL = 5 };

struct hook_places hook_places;

/* Writes at `copy` what is to be at `address`. */
struct pen {
    u8 *copy;
    u64 address;
};

static void put_byte(struct pen *pen, u8 byte) {
    *pen->copy++ = byte;
    pen->address++;
}

static void put(struct pen *pen, const char *bytes, size_t count) {
    while (count--) put_byte(pen, *bytes++);
}

static void put_number(struct pen *pen, u32 number) {
    put(pen, (const char *)&number, sizeof number);
}

static void put_distance(struct pen *pen, u64 address) {
    put_number(pen, address - (pen->address + 4));
}

static void jump_if(struct pen *pen, enum condition condition, u64 address) {
    i64 distance = address - (pen->address + 2);
    bool is_short = distance == (int8_t)distance;
    if (!is_short) put_byte(pen, 0x0f);
    put_byte(pen, (is_short ? 0x70 : 0x80) + condition);
    is_short ? put_byte(pen, distance) : put_distance(pen, address);
}

static u64 align(struct pen *pen, u64 bytes) {
    while (pen->address % bytes) PUT(pen, "\xcc"); /* int3 */
    return pen->address;
}

static void save(struct pen *pen, enum saved saved) {
    if (saved >= R11) PUT(pen, "\x4c\x89\x5c\x24\xf8");         /* mov %r11, -8(%rsp) */
    if (saved >= R11_AND_R10) PUT(pen, "\x4c\x89\x54\x24\xf0"); /* mov %r10, -16(%rsp) */
}

static void restore(struct pen *pen, enum saved saved) {
    if (saved >= R11_AND_R10) PUT(pen, "\x4c\x8b\x54\x24\xf0"); /* mov -16(%rsp), %r10 */
    if (saved >= R11) PUT(pen, "\x4c\x8b\x5c\x24\xf8");         /* mov -8(%rsp), %r11 */
}

/* Leaves it in %r11. */
static void find_table(struct pen *pen, const struct stubs *stubs, u64 otherwise) {
    TOWARDS(pen, "\x4c\x8b\x1d", stubs->gate);                    /* mov gate(%rip), %r11 */
    WITH(pen, "\x64\x4c\x23\x1c\x25", table_place(stubs, false)); /* and %fs:table, %r11 */
    jump_if(pen, EQUAL, otherwise);
}

/* A caller in the same module is not retired before its stub, so it can be part of the code. */
static bool is_from_within(const struct stubs *stubs, const struct hot_arc *arc) {
    return arc->caller - stubs->code_start < stubs->code_end - stubs->code_start;
}

/* A library's entry stub stays in use after a new one is written, as long as a register holds it. */
static bool is_checked(const struct stubs *stubs, const struct hot_arc *arc) {
    bool may_be_held = arc->way == BY_ENTRY_STUB && is_in_library(stubs, arc->callee);
    return !stubs->is_unchecked || !is_from_within(stubs, arc) || may_be_held;
}

/* Whether the thread may count. For the low table that needs no register: each word is all ones or 0,
 * and %esp serves as a number that is not 0. */
static void check(struct pen *pen, const struct stubs *stubs, const struct hot_arc *arc, u64 otherwise) {
    if (stubs->has_several_tables) return find_table(pen, stubs, otherwise);
    if (!is_checked(stubs, arc)) return;
    TOWARDS(pen, "\x85\x25", stubs->gate); /* test %esp, gate(%rip) */
    jump_if(pen, EQUAL, otherwise);
    WITH(pen, "\x64\x85\x24\x25", table_place(stubs, true)); /* test %esp, %fs:is_low */
    jump_if(pen, EQUAL, otherwise);
}

/* A stub that has saved %r10 has the place of its `first` arc there. It has just read that, so it counts there too.
 *
 * An absolute address is the cheapest. One relative to %rip takes more micro-operations, and keeps
 * Intel's processors from passing the count to the next call without a wait. */
static void add_one(struct pen *pen, const struct stubs *stubs, const struct hot_arc *first,
                    const struct hot_arc *arc, enum saved saved) {
    u32 calls = NO_CALLER + (arc - first) * ARC_SIZE + ARC_CALLS;
    u32 counter = TABLE_ARCS + stubs->arc_capacity * ARC_SIZE + (arc - stubs->arcs) * sizeof(u64);
    if (saved == R11_AND_R10) WITH(pen, "\x49\x83\x82", calls);             /* calls(%r10) */
    else if (stubs->has_several_tables) WITH(pen, "\x49\x83\x83", counter); /* counter(%r11) */
    else WITH(pen, "\x48\x83\x04\x25", (u64)stubs->low_table + counter);
    put_byte(pen, 1); /* addq $1 to that */
}

/* It is too far for a direct jump. */
static void go_to_library(struct pen *pen, const struct stubs *stubs, const struct hot_arc *arc) {
    TOWARDS(pen, "\xff\x25", &stubs->functions[arc->callee].target); /* jmp *target(%rip) */
}

/* Does what `function` would on its way into a library, and counts that call too. */
static void make_tail_call(struct pen *pen, const struct stubs *stubs, const struct hot_arc *first,
                           const struct hot_arc *arc, enum saved saved) {
    const struct planned_function *function = &stubs->plan->functions[arc[-1].callee];
    const char *lead = (const char *)stubs->code_start + function->onward;
    u8 *distance = pen->copy + function->branch_end - 1;
    put(pen, lead, function->lead_bytes);
    add_one(pen, stubs, first, arc, saved);
    restore(pen, saved);
    go_to_library(pen, stubs, arc);
    if (!function->branch_end) return;
    const char *branch_target = lead + function->branch_end + (int8_t)*distance;
    *distance = pen->copy - (distance + 1);
    add_one(pen, stubs, first, arc - 1, saved);
    /* The code there may go by the same flags. */
    put(pen, lead + function->test_start, function->branch_end - SHORT_BRANCH_BYTES - function->test_start);
    restore(pen, saved);
    TOWARDS(pen, "\xe9", branch_target); /* jmp branch_target */
}

/* Only the last arc of a chain that a call gets to is counted. The command adds that to those before it. */
static void count_and_go_on(struct pen *pen, const struct stubs *stubs, const struct hot_arc *first,
                            enum saved saved) {
    const struct hot_arc *last = first;
    while (arc_behind(stubs, last)) last++;
    if (last != first && is_in_library(stubs, last->callee)) return make_tail_call(pen, stubs, first, last, saved);
    add_one(pen, stubs, first, last, saved);
    restore(pen, saved);
    if (is_in_library(stubs, last->callee)) return go_to_library(pen, stubs, last);
    const struct planned_function *callee = &stubs->plan->functions[last->callee];
    if (callee->returns_at_once) PUT(pen, "\xc3");                 /* ret */
    else TOWARDS(pen, "\xe9", stubs->code_start + callee->onward); /* jmp onward */
}

static bool take_pen(struct pen *pen, const struct arena *arena, struct draft *arenas, u64 bytes) {
    if (arena->end - arena->unused < bytes) return false;
    *pen = (struct pen){edit_draft(arenas, arena->unused, bytes), arena->unused};
    return true;
}

/* Called in place of the callee. One for a library function counts only while the slot leads to its
 * thunk, since a program may point that at a mock. */
u64 write_site_stub(struct stubs *stubs, struct draft *arenas, const struct hot_arc *arc) {
    struct arena *arena = &stubs->arenas[false];
    struct pen pen;
    if (!take_pen(&pen, arena, arenas, PART_BYTES)) return 0;
    enum saved saved = stubs->has_several_tables ? R11 : NOTHING;
    const u64 *slot = stubs->functions[arc->callee].slot;
    bool is_slot_writable = slot && !is_watched(stubs, slot);
    bool may_miss = is_checked(stubs, arc) || is_slot_writable;

    u64 missed = pen.address;
    restore(&pen, saved);
    u64 to_callee = pen.address;
    if (may_miss && slot) TOWARDS(&pen, "\xff\x25", slot); /* jmp *slot(%rip) */
    else if (may_miss) TOWARDS(&pen, "\xe9", stubs->code_start + stubs->plan->functions[arc->callee].start);
    u64 stub = align(&pen, may_miss || arc_behind(stubs, arc) ? BLOCK_BYTES : BLOCK_BYTES / 2);
    if (is_slot_writable) {
        /* Its lower half tells. The distance counts from the end of the instruction. */
        TOWARDS(&pen, "\x81\x3d", (u64)slot - sizeof(u32)); /* cmpl $thunk, slot(%rip) */
        put_number(&pen, stubs->functions[arc->callee].thunk);
        jump_if(&pen, UNEQUAL, to_callee);
    }
    save(&pen, saved);
    check(&pen, stubs, arc, missed);
    count_and_go_on(&pen, stubs, arc, saved);
    arena->unused = pen.address;
    return stub;
}

/* Whether the callee's entry stub runs after its prologue. */
static bool is_framed(const struct stubs *stubs, const struct hot_arc *arc) {
    return !is_in_library(stubs, arc->callee) && stubs->plan->functions[arc->callee].has_frame;
}

/* Compares the callee's return address with %r11. */
static void compare_caller(struct pen *pen, bool has_frame, u64 otherwise) {
    if (has_frame) PUT(pen, "\x4c\x39\x5d\x08"); /* cmp %r11, 8(%rbp) */
    else PUT(pen, "\x4c\x39\x1c\x24");           /* cmp %r11, (%rsp) */
    jump_if(pen, UNEQUAL, otherwise);
}

static void test_arc(struct pen *pen, const struct stubs *stubs, const struct hot_arc *arc, u64 otherwise) {
    if (is_from_within(stubs, arc)) TOWARDS(pen, "\x4c\x8d\x1d", arc->caller); /* lea caller(%rip), %r11 */
    else TOWARDS(pen, "\x4c\x8b\x1d", &arc->caller);                           /* mov caller(%rip), %r11 */
    compare_caller(pen, is_framed(stubs, arc), otherwise);
}

static u64 write_way_to_hook(struct pen *pen, const struct stubs *stubs, const struct hot_arc *arc, enum saved saved) {
    u64 start = pen->address;
    restore(pen, saved);
    if (is_in_library(stubs, arc->callee)) {
        TOWARDS(pen, "\xff\x25", &stubs->functions[arc->callee].thunk); /* jmp *thunk(%rip) */
        return start;
    }
    const struct planned_function *callee = &stubs->plan->functions[arc->callee];
    const void *missed = callee->has_frame ? &stubs->header->missed_mcount : &stubs->header->missed_fentry;
    /* The hook learns the callee from the jump that it returns to. */
    TOWARDS(pen, "\xff\x15", missed);                           /* call *missed(%rip) */
    TOWARDS(pen, "\xe9", stubs->code_start + callee->hook.end); /* jmp body */
    return start;
}

static bool is_prefix_free(const struct stubs *stubs, struct draft *code, const struct planned_function *callee) {
    if (!callee->has_prefix || callee->onward != (i32)callee->hook.end) return false;
    const u8 *prefix = edit_draft(code, stubs->code_start + callee->start - PREFIX_BYTES, PREFIX_BYTES);
    for (int i = 0; i < PREFIX_BYTES; i++)
        if (prefix[i] != NOP) return false;
    return true;
}

/* A site's stub that ends in no jump: it lies just before the callee, and runs on into its body. */
u64 write_prefix_stub(struct stubs *stubs, struct draft *arenas, struct draft *code, const struct hot_arc *arc) {
    if (is_checked(stubs, arc) || is_in_library(stubs, arc->callee) || arc_behind(stubs, arc)) return 0;
    const struct planned_function *callee = &stubs->plan->functions[arc->callee];
    struct pen pen;
    if (!take_pen(&pen, &stubs->arenas[false], arenas, PART_BYTES) || !is_prefix_free(stubs, code, callee)) return 0;
    u64 start = stubs->code_start + callee->start, stub = start - PREFIX_BYTES;
    /* The nop below takes five bytes for its operand, and the hook's call may have six. */
    if (*edit_draft(code, start, 1) != JUMP) {
        reroute(code, callee->hook, JUMP, write_way_to_hook(&pen, stubs, arc, NOTHING));
        stubs->arenas[false].unused = pen.address;
    }
    pen = (struct pen){edit_draft(code, stub, PREFIX_BYTES), stub};
    add_one(&pen, stubs, arc, arc, NOTHING);
    PUT(&pen, "\x0f\x1f\x84"); /* nopl, with the jump's bytes for an address */
    return stub;
}

/* Jumped to in place of the call of the hook, or of a thunk. It is written from its end, so that every
 * branch goes to a known place, and the likeliest caller takes none. */
u64 write_entry_stub(struct stubs *stubs, struct draft *arenas, const struct hot_arc **arcs, u32 count) {
    struct arena *arena = &stubs->arenas[is_framed(stubs, arcs[0])];
    struct pen pen;
    if (!take_pen(&pen, arena, arenas, (count + 1) * PART_BYTES)) return 0;

    u64 to_hook = write_way_to_hook(&pen, stubs, arcs[0], R11), stub = to_hook;
    for (u32 i = 0; i < count; i++) {
        u64 others = stub;
        stub = align(&pen, BLOCK_BYTES);
        if (i == count - 1) save(&pen, R11);
        test_arc(&pen, stubs, arcs[i], others);
        check(&pen, stubs, arcs[i], to_hook);
        count_and_go_on(&pen, stubs, arcs[i], R11);
    }
    arena->unused = pen.address;
    return stub;
}

/* As an entry stub, for the callers in a function's window. */
u64 write_window_stub(struct stubs *stubs, struct draft *arenas, const struct hot_arc *arc) {
    bool has_frame = is_framed(stubs, arc);
    struct arena *arena = &stubs->arenas[has_frame];
    struct pen pen;
    if (!take_pen(&pen, arena, arenas, 2 * PART_BYTES)) return 0;

    u64 to_hook = write_way_to_hook(&pen, stubs, arc, R11_AND_R10);
    u64 stub = align(&pen, BLOCK_BYTES);
    save(&pen, R11_AND_R10);
    if (has_frame) PUT(&pen, "\x44\x0f\xb6\x55\x08");                    /* movzbl 8(%rbp), %r10d */
    else PUT(&pen, "\x44\x0f\xb6\x14\x24");                              /* movzbl (%rsp), %r10d */
    TOWARDS(&pen, "\x4c\x8d\x1d", stubs->functions[arc->callee].window); /* lea window(%rip), %r11 */
    PUT(&pen, "\x47\x8b\x14\x93");                                       /* mov (%r11,%r10,4), %r10d */
    find_table(&pen, stubs, to_hook);
    PUT(&pen, "\x4d\x01\xda");                                         /* add %r11, %r10 */
    PUT(&pen, "\x4d\x8b\x5a"), put_byte(&pen, NO_CALLER + ARC_CALLER); /* mov caller(%r10), %r11 */
    compare_caller(&pen, has_frame, to_hook);
    count_and_go_on(&pen, stubs, arc, R11_AND_R10);
    arena->unused = pen.address;
    return stub;
}

/* The new instruction fills the same five or six bytes, so a thread that is inside the old call
 * returns to the right place. */
void reroute(struct draft *code, struct planned_call call, enum branch branch, u64 stub) {
    u64 start = code->start + call.start;
    struct pen pen = {edit_draft(code, start, call.end - call.start), start};
    bool is_long = call.end - call.start == 6;
    if (is_long && branch == CALL) PUT(&pen, "\x67"); /* addr32, as linkers pad a call */
    put_byte(&pen, branch);
    put_distance(&pen, stub);
    if (is_long && branch == JUMP) put_byte(&pen, NOP);
}

static void write_frame_rules(struct pen *pen, u64 common, u64 start, u64 end) {
    put_number(pen, 20);
    put_number(pen, pen->address - common);
    put_number(pen, start - pen->address);
    put_number(pen, end - start);
    PUT(pen, "\0");
}

void write_header(const struct stubs *stubs) {
    struct stub_header *header = stubs->header;
    header->missed_fentry = hook_places.missed_fentry;
    header->missed_mcount = hook_places.missed_mcount;
    /* An .eh_frame_hdr without a table, and the .eh_frame that it points to. */
    struct pen pen = {header->unwind_rules, (u64)header->unwind_rules};
    WITH(&pen, "\x01\x1b\xff\xff", 4);
    u64 common = pen.address;
    /* The frame begins at %rsp + 8, below which is the return address. */
    PUT(&pen, "\x14\0\0\0\0\0\0\0\x01zR\0\x01\x78\x10\x01\x1b\x0c\x07\x08\x90\x01\0\0");
    write_frame_rules(&pen, common, stubs->arenas[false].start, stubs->arenas[false].end);
    PUT(&pen, "\0\0\0\0\0\0\0");
    /* Of the module's own code, only the prefixes are looked up here. */
    write_frame_rules(&pen, common, stubs->code_start, stubs->code_end);
    PUT(&pen, "\0\0\0\0\0\0\0");
    write_frame_rules(&pen, common, stubs->arenas[true].start, stubs->arenas[true].end);
    /* After a prologue it begins at %rbp + 16, and holds the caller's %rbp. */
    PUT(&pen, "\x0c\x06\x10\x86\x02\0\0");
}
