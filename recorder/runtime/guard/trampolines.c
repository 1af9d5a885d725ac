/* Leads each system call instruction through a trampoline, near its code, to the guard. */
#include "parts.h"

enum {
    MOST_AREAS = 128,
    /* Where the kernel's own choice is too far, room is sought below the code in these steps. */
    STEP_BYTES = 256 << 10,
    MOST_STEPS = 400,
};

/* The first of an area holds only the guard's address. */
union trampoline {
    struct {
        /* Of the instruction that it stands for. */
        u64 end;
        /* The bytes of its neighbours that have moved here with it. */
        u8 before, after;
    };
    u8 code[64];
};

/* The trampolines of one mapping. `count` is 0 if there are none. */
static struct area {
    union trampoline *trampolines;
    u64 count, code_start, code_end;
} areas[MOST_AREAS];
static u32 area_count;

static void put_word(u8 *place, u32 word) {
    copy_bytes(place, &word, sizeof word);
}

#if defined(__x86_64__)

#define REACH (1ull << 30)
/* What comes before the call ends at TO_GUARD. */
enum { CALL_LENGTH = 2, JUMP_LENGTH = 5, TO_GUARD = TRAMPOLINE_IN_PLACE - 13 };

_Static_assert(TO_GUARD - MOST_MOVED_BYTES >= 10, "what comes before fits");
_Static_assert(TRAMPOLINE_AFTER + MOST_MOVED_BYTES + JUMP_LENGTH <= 64, "what comes after fits");

/* An instruction whose last four bytes are the distance to `target`. Gives its end. */
static u8 *put_towards(u8 *place, const char *opcode, u64 target) {
    while (*opcode) *place++ = *opcode++;
    put_word(place, target - (u64)(place + 4));
    return place + 4;
}

static void move_instructions(u8 *to, const struct planned_site *site, u64 window, u32 first, u32 bytes) {
    copy_bytes(to, site->bytes + first, bytes);
    for (u32 i = 0; i < bytes; i++) {
        u32 distance;
        if (!(site->distances >> (first + i) & 1)) continue;
        copy_bytes(&distance, to + i, sizeof distance);
        put_word(to + i, distance + (window + first - (u64)to));
    }
}

static void fill(union trampoline *it, const struct planned_site *site, const union trampoline *first) {
    u64 window = it->end - CALL_LENGTH - it->before;
    move_instructions(it->code + TO_GUARD - it->before, site, window, 0, it->before);
    u8 *place = put_towards(it->code + TO_GUARD, "\x4c\x8d\x1d", (u64)it); /* lea it(%rip), %r11 */
    place = put_towards(place, "\xff\x25", (u64)first);                    /* jmp *guard(%rip) */
    move_instructions(place, site, window, it->before, CALL_LENGTH + it->after);
    put_towards(place + CALL_LENGTH + it->after, "\xe9", it->end + it->after); /* jmp back */
}

static void lead_to(const union trampoline *it) {
    put_towards((u8 *)(it->end - CALL_LENGTH - it->before), "\xe9", (u64)it + TO_GUARD - it->before);
}

static void step_out(struct position *position, const union trampoline *it) {
    i64 offset = position->pc - (u64)it, call = it->end - CALL_LENGTH;
    position->pc = offset < TO_GUARD           ? call + offset - TO_GUARD
                   : offset < TRAMPOLINE_AFTER ? call
                                               : call + offset - TRAMPOLINE_IN_PLACE;
}

static struct position registers_of(const mcontext_t *machine) {
    return (struct position){machine->gregs[REG_RIP], machine->gregs[REG_RSP], machine->gregs[REG_RBP], 0};
}

#else

#define REACH (120ull << 20)
enum { CALL_LENGTH = 4, JUMP_LENGTH = 4, TO_GUARD = TRAMPOLINE_AFTER - 12 };

static void put_branch(u8 *place, u64 target) {
    put_word(place, 0x14000000 | ((target - (u64)place) >> 2 & 0x3ffffff));
}

static void fill(union trampoline *it, const struct planned_site *site, const union trampoline *first) {
    u8 *load = it->code + TO_GUARD + 4;
    put_word(it->code + TO_GUARD, 0xa9bf7bfd);                                   /* stp x29, x30, [sp, #-16]! */
    put_word(load, 0x5800001e | (((u64)first - (u64)load) >> 2 & 0x7ffff) << 5); /* ldr x30, guard */
    put_word(load + 4, 0xd63f03c0);                                              /* blr x30 */
    put_word(it->code + TRAMPOLINE_AFTER, 0xa8c17bfd);                           /* ldp x29, x30, [sp], #16 */
    put_branch(it->code + TRAMPOLINE_AFTER + 4, it->end);
    put_word(it->code + TRAMPOLINE_IN_PLACE, 0xa8c17bfd);
    copy_bytes(it->code + TRAMPOLINE_IN_PLACE + 4, site->bytes, CALL_LENGTH);
    put_branch(it->code + TRAMPOLINE_IN_PLACE + 8, it->end);
}

static void lead_to(const union trampoline *it) {
    put_branch((u8 *)(it->end - CALL_LENGTH), (u64)it + TO_GUARD);
}

static void step_out(struct position *position, const union trampoline *it) {
    u64 offset = position->pc - (u64)it;
    if ((TO_GUARD < offset && offset <= TRAMPOLINE_AFTER) || offset == TRAMPOLINE_IN_PLACE) {
        position->lr = ((const u64 *)position->sp)[1];
        position->sp += 16;
    }
    bool is_made = offset == TRAMPOLINE_AFTER || offset == TRAMPOLINE_AFTER + 4 || offset == TRAMPOLINE_IN_PLACE + 8;
    position->pc = is_made ? it->end : it->end - CALL_LENGTH;
}

static struct position registers_of(const mcontext_t *machine) {
    return (struct position){machine->pc, machine->sp, machine->regs[29], machine->regs[30]};
}

/* The kernel does this only for a page that becomes executable, and these stay so. */
static void make_visible(u64 address) {
    __asm__ volatile("dc cvau, %0; dsb ish; ic ivau, %0; dsb ish; isb" : : "r"(address) : "memory");
}

#endif

static u64 count_of(const struct area *area) {
    return __atomic_load_n(&area->count, __ATOMIC_ACQUIRE);
}

struct position position_of(const ucontext_t *context) {
    struct position position = registers_of(&context->uc_mcontext);
    for (const struct area *area = areas; area < areas + area_count; area++) {
        u64 count = count_of(area), index = (position.pc - (u64)area->trampolines) / sizeof(union trampoline);
        if (index < count) step_out(&position, &area->trampolines[index]);
    }
    return position;
}

bool holds_guard_jump(u64 start, u64 end) {
    for (const struct area *area = areas; area < areas + area_count; area++)
        for (u64 i = 1; i < area->count && area->code_start < end && start < area->code_end; i++) {
            u64 jump = area->trampolines[i].end - CALL_LENGTH - area->trampolines[i].before;
            if (jump < end && start < jump + JUMP_LENGTH) return true;
        }
    return false;
}

static bool lies_in(const struct area *area, u64 start, u64 end) {
    return count_of(area) && start <= area->code_start && area->code_end <= end;
}

bool has_trampolines(u64 start, u64 end) {
    for (const struct area *area = areas; area < areas + area_count; area++)
        if (lies_in(area, start, (end + page_bytes - 1) & -page_bytes)) return true;
    return false;
}

void free_trampolines(u64 start, u64 end) {
    for (struct area *area = areas; area < areas + area_count; area++) {
        if (!lies_in(area, start, end)) continue;
        u64 count = __atomic_exchange_n(&area->count, 0, __ATOMIC_SEQ_CST);
        KERNEL(munmap, area->trampolines, count * sizeof(union trampoline));
    }
}

/* Never above the code by our own choice, since a program's heap grows there. */
static union trampoline *map_near(u64 start, u64 end, u64 bytes) {
    for (u64 step = 0; step < MOST_STEPS && step * STEP_BYTES < start; step++) {
        u64 hint = step ? start - step * STEP_BYTES : 0;
        u64 got = KERNEL(mmap, hint, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (failed(got)) return NULL;
        if ((got < start ? end - got : got + bytes - start) < REACH) return (union trampoline *)got;
        KERNEL(munmap, got, bytes);
    }
    return NULL;
}

struct mapped_plan {
    const struct guard_plan *plan;
    u64 start, end, offset;
};

/* Where the instruction is, or 0 if it is not in the mapping or can stay as it is. */
static u64 address_to_guard(const struct mapped_plan *it, const struct planned_site *site) {
    u64 address = it->start + (it->plan->file_offset + site->place - it->offset);
    return it->start <= address && address < it->end && !needs_no_guard(site->number) ? address : 0;
}

/* A debugger or another tool may have changed the live code. */
static bool is_as_planned(const struct mapped_plan *it, const struct planned_site *site, u64 address) {
    u64 bytes = site->before + CALL_LENGTH + site->after, window = address - site->before;
    if (site->before > MOST_MOVED_BYTES || site->after > MOST_MOVED_BYTES || bytes < JUMP_LENGTH ||
        window < it->start || window + bytes > it->end)
        return false;
    for (u64 i = 0; i < bytes; i++)
        if (((const u8 *)window)[i] != site->bytes[i]) return false;
    return true;
}

/* The code stays executable throughout, since a system may refuse to make it so again. */
static bool lead_into(const struct area *area, int protection) {
    u64 start = area->code_start, bytes = area->code_end - start;
    if (KERNEL(mprotect, area->trampolines, area->count * sizeof(union trampoline), PROT_READ | PROT_EXEC) ||
        KERNEL(mprotect, start, bytes, protection | PROT_WRITE))
        return false;
    for (u64 i = 1; i < area->count; i++) {
        lead_to(&area->trampolines[i]);
#if defined(__aarch64__)
        make_visible(area->trampolines[i].end - CALL_LENGTH);
#endif
    }
    KERNEL(mprotect, start, bytes, protection);
    return true;
}

bool write_trampolines(const struct guard_plan *plan, u64 start, u64 end, u64 offset, int protection) {
    const struct mapped_plan mapped = {plan, start, end, offset};
    const struct planned_site *sites_end = plan->sites + plan->site_count;
    u64 count = 1, address;
    if (!(protection & PROT_READ)) return false;
    for (const struct planned_site *site = plan->sites; site < sites_end; site++) {
        if (!(address = address_to_guard(&mapped, site))) continue;
        if (!is_as_planned(&mapped, site, address)) return false;
        count++;
    }
    if (count == 1) return true;

    struct area *area = areas;
    while (area < areas + area_count && area->count) area++;
    union trampoline *first = area < areas + MOST_AREAS ? map_near(start, end, count * sizeof *first) : NULL, *it = first;
    if (!first) return false;
    first->end = (u64)guards.entry;
    for (const struct planned_site *site = plan->sites; site < sites_end; site++) {
        if (!(address = address_to_guard(&mapped, site))) continue;
        (++it)->end = address + CALL_LENGTH;
        it->before = site->before, it->after = site->after;
        fill(it, site, first);
    }
    area->trampolines = first;
    area->code_start = start & -page_bytes;
    area->code_end = (end + page_bytes - 1) & -page_bytes;
    __atomic_store_n(&area->count, count, __ATOMIC_RELEASE);
    area_count += area == areas + area_count;
    if (lead_into(area, protection)) return true;
    free_trampolines(area->code_start, area->code_end);
    return false;
}
