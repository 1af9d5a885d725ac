/* Writes a module's trampolines and the jumps to them, by the command's plan. */
#include <sys/mman.h>

#include "detour.h"

enum {
    MOST_DETOURED_MODULES = 64,
    /* Room is sought below the module in these steps. Above it, a program's heap grows. */
    STEP_BYTES = 1 << 20,
    MOST_STEPS = 100,
};

struct trampoline {
    struct detour detour;
    const void *entry;
    u8 to_entry[32];
    u8 moved[MOST_MOVED_CODE];
};

/* The latest for each place in memory. */
static struct area {
    const struct module_record *record;
    const struct detour_plan *plan;
    struct trampoline *trampolines;
} areas[MOST_DETOURED_MODULES];
static u32 area_count;

/* In the assembly. */
extern const char detour_entry[] __attribute__((visibility("hidden")));

static void put_word(u8 *place, u32 word) {
    copy_bytes(place, &word, sizeof word);
}

#if defined(__x86_64__)

#define REACH (2000ull << 20)
enum { JUMP_BYTES = 5 };

/* An instruction whose last four bytes are the distance to `target`. Gives its end. */
static u8 *put_towards(u8 *place, const char *opcode, const void *target) {
    while (*opcode) *place++ = *opcode++;
    put_word(place, (const u8 *)target - (place + 4));
    return place + 4;
}

static void write_way_to_entry(struct trampoline *it, const bool *bypass) {
    u8 *place = it->to_entry;
    if (bypass) {
        copy_bytes(place, "\x64\x80\x3c\x25....\x00\x75", 10); /* cmpb $0, %fs:bypass; jne moved */
        put_word(place + 4, (u64)bypass - thread_pointer());
        place[10] = it->moved - (place + 11);
        place += 11;
    }
    copy_bytes(place, "\x4c\x89\x5c\x24\xf0", 5);       /* mov %r11, -16(%rsp) */
    place = put_towards(place + 5, "\x4c\x8d\x1d", it); /* lea it(%rip), %r11 */
    put_towards(place, "\xff\x25", &it->entry);         /* jmp *entry(%rip) */
}

static u32 lengthened(u32 distance, i64 by) {
    return distance + by;
}

/* A call that has moved still returns here, and must not get a site stub. Traps fill the rest. */
static void make_jump(u8 *jump, u64 from, u64 to, u32 room) {
    jump[0] = 0xe9;
    put_word(jump + 1, to - (from + JUMP_BYTES));
    for (u32 i = JUMP_BYTES; i < room; i++) jump[i] = 0xcc;
    if (room >= ROOM_WITH_A_CALL) copy_bytes(jump + room - 4, "\xff\x54\x24\xf8", 4); /* call *-8(%rsp) */
}

static void make_visible(u64 address) {
    (void)address;
}

/* Where a jump leads that has taken the place of the first instruction already, as the guard of a
 * system call does. Else 0. */
static u64 diversion(const struct planned_detour *planned, u64 address) {
    i32 distance;
    copy_bytes(&distance, (const u8 *)address + 1, sizeof distance);
    return *(const u8 *)address == 0xe9 && planned->replaced[0] != 0xe9 ? address + JUMP_BYTES + distance : 0;
}

static void lead_on(struct trampoline *it, u64 target) {
    copy_bytes(put_towards(it->moved, "\xff\x25", it->moved + 6), &target, sizeof target); /* jmp *(%rip) */
}

#else

#define REACH (120ull << 20)
enum { JUMP_BYTES = 4, BRANCH = 0x14000000, DISTANCE_MASK = 0x3ffffff };

static void write_way_to_entry(struct trampoline *it, const bool *bypass) {
    (void)bypass;
    u32 back_to_start = -(u32)offsetof(struct trampoline, to_entry) >> 2 & 0x7ffff;
    put_word(it->to_entry, 0x10000011 | back_to_start << 5);                                /* adr x17, it */
    put_word(it->to_entry + 4, 0xf9400230 | offsetof(struct trampoline, entry) / 8 << 10); /* ldr x16, entry */
    put_word(it->to_entry + 8, 0xd61f0200);                                                 /* br x16 */
}

static u32 lengthened(u32 branch, i64 by) {
    return BRANCH | ((branch + (by >> 2)) & DISTANCE_MASK);
}

/* With room for two, the first of them was where an indirect call may land. */
static void make_jump(u8 *jump, u64 from, u64 to, u32 room) {
    put_word(jump, 0xd503245f); /* bti c */
    put_word(jump + room - 4, lengthened(0, to - (from + room - 4)));
}

/* The kernel does this only for a page that becomes executable, and these stay so. */
static void make_visible(u64 address) {
    __asm__ volatile("dc cvau, %0; dsb ish; ic ivau, %0; dsb ish; isb" : : "r"(address) : "memory");
}

/* A guard takes the place of the system call alone. */
static u64 diversion(const struct planned_detour *planned, u64 address) {
    (void)planned, (void)address;
    return 0;
}

static void lead_on(struct trampoline *it, u64 target) {
    (void)it, (void)target;
}

#endif

/* The plan has the moved code as it would be at the function's own link-time address. */
static void fill(struct trampoline *it, const struct planned_detour *planned, u64 bias) {
    const struct detour_user *user = &detour_users[planned->purpose];
    it->detour = (struct detour){user->handler, it->moved, planned->argument};
    it->entry = user->entry ?: detour_entry;
    write_way_to_entry(it, user->bypass);
    u64 diverted_to = diversion(planned, bias + planned->address);
    if (diverted_to) return lead_on(it, diverted_to);
    copy_bytes(it->moved, planned->moved, sizeof it->moved);
    for (u32 i = 0; i + sizeof(u32) <= sizeof it->moved; i++) {
        u32 distance;
        u64 address;
        if (planned->distances >> i & 1) {
            copy_bytes(&distance, it->moved + i, sizeof distance);
            put_word(it->moved + i, lengthened(distance, bias + planned->address - (u64)it->moved));
        } else if (planned->addresses >> i & 1 && i + sizeof address <= sizeof it->moved) {
            copy_bytes(&address, it->moved + i, sizeof address);
            address += bias;
            copy_bytes(it->moved + i, &address, sizeof address);
        }
    }
}

/* A debugger or another tool may have changed the live code. */
static bool is_as_planned(const struct module_record *record, const struct planned_detour *planned) {
    u64 address = record->bias + planned->address;
    if (planned->purpose >= DETOUR_PURPOSES ||
        !(detour_users[planned->purpose].handler || detour_users[planned->purpose].entry) ||
        planned->room < JUMP_BYTES || planned->room > sizeof planned->replaced ||
        address < record->start || address + planned->room > record->end)
        return false;
    for (u32 i = 0; i < planned->room; i++)
        if (((const u8 *)address)[i] != planned->replaced[i]) return diversion(planned, address);
    return true;
}

static struct trampoline *map_near(const struct module_record *record, u64 bytes) {
    for (u64 step = 0; step < MOST_STEPS && step * STEP_BYTES < record->start; step++) {
        u64 hint = step ? (record->start - step * STEP_BYTES) & -page_bytes : 0;
        u64 got = KERNEL(mmap, hint, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (failed(got)) return NULL;
        if ((got < record->start ? record->end - got : got + bytes - record->start) < REACH)
            return (struct trampoline *)got;
        KERNEL(munmap, got, bytes);
    }
    return NULL;
}

/* Samples in them then count as the recorder's. */
static void announce_trampolines(u64 start, u64 bytes) {
    struct module_span span = {.bias = detour_entry - __ehdr_start, .start = start, .end = start + bytes};
    struct module_record *record = announce_file("/", MODULE_STUBS, span);
    if (record) add_generated_module(record->number);
}

static struct trampoline *write_trampolines(const struct module_record *record, const struct detour_plan *plan) {
    u64 bytes = plan->count * sizeof(struct trampoline);
    struct trampoline *trampolines = map_near(record, bytes);
    if (!trampolines) return NULL;
    for (u32 i = 0; i < plan->count; i++) fill(&trampolines[i], &plan->detours[i], record->bias);
    if (KERNEL(mprotect, trampolines, bytes, PROT_READ | PROT_EXEC)) {
        KERNEL(munmap, trampolines, bytes);
        return NULL;
    }
    announce_trampolines((u64)trampolines, bytes);
    return trampolines;
}

/* All or none. The code stays executable throughout, since a system may refuse to make it so again. */
static bool write_jumps(const struct area *area) {
    const struct planned_detour *planned = area->plan->detours, *last = planned + area->plan->count - 1;
    u64 bias = area->record->bias, start = (bias + planned->address) & -page_bytes;
    u64 bytes = bias + last->address + last->room - start;
    if (!MAY_CALL(mprotect, start, bytes, PROT_READ | PROT_EXEC) ||
        KERNEL(mprotect, start, bytes, PROT_READ | PROT_WRITE | PROT_EXEC))
        return false;
    for (const struct trampoline *it = area->trampolines; planned <= last; planned++, it++) {
        u64 address = bias + planned->address;
        make_jump((u8 *)address, address, (u64)it->to_entry, planned->room);
        make_visible(address);
        make_visible(address + planned->room - 1);
    }
    KERNEL(mprotect, start, bytes, PROT_READ | PROT_EXEC);
    return true;
}

static bool follow(const struct module_record *record, const struct detour_plan *plan) {
    for (u32 i = 0; i < plan->count; i++)
        if (!is_as_planned(record, &plan->detours[i])) return false;
    struct area *area = areas;
    while (area < areas + area_count && area->record->start != record->start) area++;
    if (area == areas + MOST_DETOURED_MODULES) return false;
    look_for_unseen_filter();
    /* A plugin that is loaded again finds its trampolines. */
    if (area->plan != plan) {
        struct trampoline *trampolines = write_trampolines(record, plan);
        if (!trampolines) return false;
        *area = (struct area){record, plan, trampolines};
        area_count += area == areas + area_count;
    }
    return write_jumps(area);
}

void place_detours(void) {
    refresh_modules();
    await_announced_modules();
    for (const struct module_record *record; (record = take_new_module());) {
        bool has_plan = __atomic_load_n(&record->taken, __ATOMIC_ACQUIRE) && record->detour_plan;
        struct detour_plan *plan = has_plan ? (void *)shared_block(record->detour_plan) : NULL;
        if (plan) ADD(*(follow(record, plan) ? &plan->uses : &plan->refusals), 1);
    }
}

bool holds_detour_jump(u64 start, u64 end) {
    for (const struct area *area = areas; area < areas + area_count; area++)
        for (u32 i = 0; i < area->plan->count; i++) {
            u64 jump = area->record->bias + area->plan->detours[i].address;
            if (jump < end && start < jump + area->plan->detours[i].room) return true;
        }
    return false;
}

static void place(void *unused) {
    (void)unused;
    place_detours();
}

void place_first_detours(void) {
    if (events.opened) run_locked(place, NULL);
}
