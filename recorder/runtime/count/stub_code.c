/* Writes the stubs' x86-64 code, and their unwind rules.
 *
 * A stub leaves the stack as it is, so return addresses and shadow stacks stay true. It changes only
 * the flags: some calling conventions keep a value or pass an argument even in %r11. A register that
 * it needs waits in the red zone, which signals spare. */
#include "imports.h"
#include "stubs.h"

#define PUT(pen, text) put(pen, text, sizeof text - 1)
/* An instruction whose last four bytes are a number, or the distance to an address. */
#define WITH(pen, text, number) (PUT(pen, text), put_number(pen, number))
#define TOWARDS(pen, text, address) (PUT(pen, text), put_distance(pen, (u64)(address)))

enum {
    /* Processors fetch such blocks, and some are slow with a branch that lies across two. */
    BLOCK_BYTES = 32,
    /* More than a stub takes for each of its callers, and than it takes beside them. */
    PART_BYTES = 4 * BLOCK_BYTES,
};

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

static u64 start_block(struct pen *pen) {
    while (pen->address % BLOCK_BYTES) PUT(pen, "\xcc"); /* int3 */
    return pen->address;
}

static void save_r11(struct pen *pen) {
    PUT(pen, "\x4c\x89\x5c\x24\xf8"); /* mov %r11, -8(%rsp) */
}

static void restore_r11(struct pen *pen) {
    PUT(pen, "\x4c\x8b\x5c\x24\xf8"); /* mov -8(%rsp), %r11 */
}

/* Needs no register: each word is all ones or 0, and %esp serves as a number that is not 0. */
static void check_near_table(struct pen *pen, const struct stubs *stubs, u64 otherwise) {
    TOWARDS(pen, "\x85\x25", stubs->gate); /* test %esp, gate(%rip) */
    jump_if(pen, EQUAL, otherwise);
    WITH(pen, "\x64\x85\x24\x25", table_place(stubs, true)); /* test %esp, %fs:is_near */
    jump_if(pen, EQUAL, otherwise);
}

/* Leaves it in %r11. */
static void find_table(struct pen *pen, const struct stubs *stubs, u64 otherwise) {
    TOWARDS(pen, "\x4c\x8b\x1d", stubs->gate);                    /* mov gate(%rip), %r11 */
    WITH(pen, "\x64\x4c\x23\x1c\x25", table_place(stubs, false)); /* and %fs:table, %r11 */
    jump_if(pen, EQUAL, otherwise);
}

static void go_on(struct pen *pen, const struct stubs *stubs, u32 index) {
    const struct planned_function *callee = &stubs->plan->functions[index];
    if (callee->returns_at_once) PUT(pen, "\xc3");                 /* ret */
    else TOWARDS(pen, "\xe9", stubs->code_start + callee->onward); /* jmp onward */
}

/* The loader has bound the thunk's target by now. It is too far for a direct jump. */
static void go_to_library(struct pen *pen, const struct hot_arc *arc) {
    WITH(pen, "\xff\x25", 0); /* jmp *0(%rip) */
    put(pen, (const char *)&thunk_targets[arc->callee / THUNK_BYTES], sizeof(u64));
}

/* The processor holds some of the program's loads back until it knows where an earlier store goes.
 * So a counter at a fixed address bends the program's times least. */
static void count_and_go_on(struct pen *pen, const struct stubs *stubs, const struct hot_arc *arc,
                            bool has_saved_r11, u64 otherwise) {
    bool is_near = !stubs->has_several_tables;
    is_near ? check_near_table(pen, stubs, otherwise) : find_table(pen, stubs, otherwise);
    do {
        const u64 *calls = &stubs->near_table->arcs[arc - stubs->arcs].calls;
        u32 offset = (const u8 *)calls - (const u8 *)stubs->near_table;
        if (is_near) TOWARDS(pen, "\x48\xff\x05", calls);         /* incq calls(%rip) */
        else WITH(pen, "\x49\x83\x83", offset), put_byte(pen, 1); /* addq $1, calls(%r11) */
    } while (++arc < stubs->arcs + stubs->arc_count && arc->way == WITH_THE_ARC_BEFORE);
    if (has_saved_r11) restore_r11(pen);
    arc[-1].way == BY_IMPORT_STUB ? go_to_library(pen, arc - 1) : go_on(pen, stubs, arc[-1].callee);
}

static bool take_pen(struct pen *pen, const struct arena *arena, struct draft *arenas, u64 bytes) {
    if (arena->end - arena->unused < bytes) return false;
    *pen = (struct pen){edit_draft(arenas, arena->unused, bytes), arena->unused};
    return true;
}

/* Called in place of the callee. */
u64 write_site_stub(struct stubs *stubs, struct draft *arenas, const struct hot_arc *arc) {
    struct arena *arena = &stubs->arenas[false];
    struct pen pen;
    if (!take_pen(&pen, arena, arenas, PART_BYTES)) return 0;
    u64 to_callee = pen.address;
    bool needs_r11 = stubs->has_several_tables;
    if (needs_r11) restore_r11(&pen);
    TOWARDS(&pen, "\xe9", stubs->code_start + stubs->plan->functions[arc->callee].start); /* jmp callee */
    u64 stub = start_block(&pen);
    if (needs_r11) save_r11(&pen);
    count_and_go_on(&pen, stubs, arc, needs_r11, to_callee);
    arena->unused = pen.address;
    return stub;
}

/* Called in place of a library function. It counts only while the slot leads to its thunk, since a
 * program may point that at a mock. */
u64 write_import_stub(struct stubs *stubs, struct draft *arenas, const struct hot_arc *arc) {
    struct arena *arena = &stubs->arenas[false];
    struct pen pen;
    if (!take_pen(&pen, arena, arenas, 2 * PART_BYTES)) return 0;
    u64 restore = pen.address;
    bool needs_r11 = stubs->has_several_tables;
    if (needs_r11) restore_r11(&pen);
    u64 to_slot = pen.address;
    TOWARDS(&pen, "\xff\x25", arc->slot); /* jmp *slot(%rip) */
    u64 stub = start_block(&pen);
    /* Its lower half tells. The distance counts from the end of the instruction. */
    TOWARDS(&pen, "\x81\x3d", (u64)arc->slot - sizeof(u32)); /* cmpl $thunk, slot(%rip) */
    put_number(&pen, thunks_start + arc->callee / THUNK_BYTES * THUNK_BYTES);
    jump_if(&pen, UNEQUAL, to_slot);
    if (needs_r11) save_r11(&pen);
    count_and_go_on(&pen, stubs, arc, needs_r11, restore);
    arena->unused = pen.address;
    return stub;
}

/* Compares the callee's return address with %r11. */
static void compare_caller(struct pen *pen, const struct planned_function *callee) {
    if (callee->has_frame) PUT(pen, "\x4c\x39\x5d\x08"); /* cmp %r11, 8(%rbp) */
    else PUT(pen, "\x4c\x39\x1c\x24");                   /* cmp %r11, (%rsp) */
}

/* A caller in the same module is not retired before its stub, so it can be part of the code. */
static void test_arc(struct pen *pen, const struct stubs *stubs, const struct hot_arc *arc) {
    bool is_within = arc->caller - stubs->code_start < stubs->code_end - stubs->code_start;
    if (is_within) TOWARDS(pen, "\x4c\x8d\x1d", arc->caller); /* lea caller(%rip), %r11 */
    else TOWARDS(pen, "\x4c\x8b\x1d", &arc->caller);          /* mov caller(%rip), %r11 */
    compare_caller(pen, &stubs->plan->functions[arc->callee]);
}

static u64 write_call_of_hook(struct pen *pen, const struct stubs *stubs,
                              const struct planned_function *callee) {
    u64 start = pen->address, body = stubs->code_start + callee->hook.end;
    const void *missed = callee->has_frame ? &stubs->header->missed_mcount : &stubs->header->missed_fentry;
    restore_r11(pen);
    /* The hook learns the callee from the jump that it returns to. */
    TOWARDS(pen, "\xff\x15", missed); /* call *missed(%rip) */
    TOWARDS(pen, "\xe9", body);       /* jmp body */
    return start;
}

/* Jumped to in place of the call of the hook. It is written from its end, so that every branch goes
 * to a known place, and the likeliest caller takes none. */
u64 write_entry_stub(struct stubs *stubs, struct draft *arenas, const struct hot_arc **arcs, u32 count) {
    const struct planned_function *callee = &stubs->plan->functions[arcs[0]->callee];
    struct arena *arena = &stubs->arenas[callee->has_frame];
    struct pen pen;
    if (!take_pen(&pen, arena, arenas, (count + 1) * PART_BYTES)) return 0;

    u64 to_hook = write_call_of_hook(&pen, stubs, callee), stub = to_hook;
    for (u32 i = 0; i < count; i++) {
        u64 others = stub;
        stub = start_block(&pen);
        if (i == count - 1) save_r11(&pen);
        test_arc(&pen, stubs, arcs[i]);
        jump_if(&pen, UNEQUAL, others);
        count_and_go_on(&pen, stubs, arcs[i], true, to_hook);
    }
    arena->unused = pen.address;
    return stub;
}

/* As an entry stub, for the callers in a function's window. It needs %r10 too. */
u64 write_window_stub(struct stubs *stubs, struct draft *arenas, u32 index) {
    const struct planned_function *callee = &stubs->plan->functions[index];
    struct arena *arena = &stubs->arenas[callee->has_frame];
    struct pen pen;
    if (!take_pen(&pen, arena, arenas, 2 * PART_BYTES)) return 0;

    u64 restore = pen.address;
    PUT(&pen, "\x4c\x8b\x54\x24\xf0"); /* mov -16(%rsp), %r10 */
    write_call_of_hook(&pen, stubs, callee);
    u64 stub = start_block(&pen);
    save_r11(&pen);
    PUT(&pen, "\x4c\x89\x54\x24\xf0");                             /* mov %r10, -16(%rsp) */
    if (callee->has_frame) PUT(&pen, "\x44\x0f\xb6\x55\x08");      /* movzbl 8(%rbp), %r10d */
    else PUT(&pen, "\x44\x0f\xb6\x14\x24");                        /* movzbl (%rsp), %r10d */
    TOWARDS(&pen, "\x4c\x8d\x1d", stubs->functions[index].window); /* lea window(%rip), %r11 */
    PUT(&pen, "\x47\x8b\x14\x93");                                 /* mov (%r11,%r10,4), %r10d */
    find_table(&pen, stubs, restore);
    PUT(&pen, "\x4d\x01\xda");                                         /* add %r11, %r10 */
    PUT(&pen, "\x4d\x8b\x5a"), put_byte(&pen, NO_CALLER + ARC_CALLER); /* mov caller(%r10), %r11 */
    compare_caller(&pen, callee);
    jump_if(&pen, UNEQUAL, restore);
    PUT(&pen, "\x49\xff\x42"), put_byte(&pen, NO_CALLER + ARC_CALLS); /* incq calls(%r10) */
    PUT(&pen, "\x4c\x8b\x54\x24\xf0");                               /* mov -16(%rsp), %r10 */
    restore_r11(&pen);
    go_on(&pen, stubs, index);
    arena->unused = pen.address;
    return stub;
}

/* The new instruction fills the same five or six bytes, so a thread that is inside the old call
 * returns to the right place. */
void reroute(struct draft *code, struct planned_call call, enum branch branch, u64 stub) {
    u64 start = code->start + call.start;
    struct pen pen = {edit_draft(code, start, call.end - call.start), start};
    if (call.end - call.start == 6) PUT(&pen, "\x67"); /* addr32, as linkers pad a call */
    put_byte(&pen, branch);
    put_distance(&pen, stub);
}

static void write_frame_rules(struct pen *pen, u64 common, const struct arena *arena) {
    put_number(pen, 20);
    put_number(pen, pen->address - common);
    put_number(pen, arena->start - pen->address);
    put_number(pen, arena->end - arena->start);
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
    write_frame_rules(&pen, common, &stubs->arenas[false]);
    PUT(&pen, "\0\0\0\0\0\0\0");
    write_frame_rules(&pen, common, &stubs->arenas[true]);
    /* After a prologue it begins at %rbp + 16, and holds the caller's %rbp. */
    PUT(&pen, "\x0c\x06\x10\x86\x02\0\0");
}
