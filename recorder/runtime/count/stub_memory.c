/* Prepares a module for stubs, by the command's plan: checks its code, and finds them a place. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "../detour/detour.h"
#include "../guard/guard.h"
#include "imports.h"
#include "stubs.h"

/* A call reaches 2 GiB, and both the code and its stubs must fit in that. */
#define FARTHEST (1500ull << 20)
#define STEP (50ull << 20)

/* Room that is not used costs only addresses. */
enum { ARCS_FOR_A_FUNCTION = 4, FEWEST_ARCS = 1024, MOST_ARCS = 1 << 15, ARENA_BYTES_FOR_AN_ARC = 256 };

_Static_assert(2 * MOST_ARCS * ARENA_BYTES_FOR_AN_ARC <= MOST_DRAFT_PAGES * PAGE_BYTES, "they are drafted");

u8 *map_planned_code(const struct module_record *record, const struct stub_plan *plan) {
    long file = KERNEL(openat, AT_FDCWD, record->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (failed(file)) return NULL;
    struct stat status;
    bool is_same = !KERNEL(fstat, file, &status) && status.st_ino == record->identity.inode &&
                   (u64)status.st_size > plan->file_offset + plan->code_bytes - PAGE_BYTES;
    int access = PROT_READ | PROT_WRITE;
    long copy = -1;
    if (is_same) copy = KERNEL(mmap, NULL, plan->code_bytes, access, MAP_PRIVATE, file, plan->file_offset);
    KERNEL(close, file);
    return failed(copy) ? NULL : (u8 *)copy;
}

/* A breakpoint, a mock or another tool may have changed the live code. */
static bool is_unchanged(const struct stubs *stubs) {
    const u64 *live = (const u64 *)stubs->code_start;
    const u64 *stored = (const u64 *)map_planned_code(stubs->record, stubs->plan);
    if (!stored) return false;
    u64 difference = 0, bytes = stubs->plan->code_bytes;
    for (u64 i = 0; i < bytes / sizeof(u64) && !difference; i++) {
        u64 start = (u64)&live[i], end = start + sizeof(u64);
        difference = live[i] != stored[i] && !holds_guard_jump(start, end) &&
                     !holds_import_patch(stubs->record, start, end) && !holds_detour_jump(start, end);
    }
    KERNEL(munmap, stored, bytes);
    return !difference;
}

static bool map_at(u64 address, u64 bytes) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    long got = KERNEL(mmap, address, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (!failed(got) && (u64)got != address) KERNEL(munmap, got, bytes);
    return (u64)got == address;
}

/* Below the module if there is room. A program's heap begins above it, so there we keep far away. */
static u8 *map_near(const struct module_record *record, u64 code, u64 bytes) {
    u64 below = (record->start & -PAGE_BYTES) - bytes;
    for (; below >= 1 << 20 && code - below < FARTHEST; below -= STEP)
        if (below < code && map_at(below, bytes)) return (u8 *)below;
    bool is_low = code < FARTHEST;
    return is_low && map_at(code + FARTHEST, bytes) ? (u8 *)(code + FARTHEST) : NULL;
}

static u64 whole_pages(u64 bytes) {
    return (bytes + PAGE_BYTES - 1) & -(u64)PAGE_BYTES;
}

/* Sets the places in `stubs` for a mapping at `start`, and gives its length. */
static u64 lay_out(struct stubs *stubs, u8 *start) {
    const struct stub_plan *plan = stubs->plan;
    u64 arcs = FEWEST_ARCS + (u64)plan->function_count * ARCS_FOR_A_FUNCTION;
    stubs->arc_capacity = arcs < MOST_ARCS ? arcs : MOST_ARCS;
    stubs->gate = (u64 *)start;
    stubs->arcs = (struct hot_arc *)(start + PAGE_BYTES);
    stubs->functions = (struct hot_function *)(stubs->arcs + stubs->arc_capacity);
    /* No library function may get the index 0, which stands for none. */
    stubs->function_count = plan->function_count ?: 1;
    const struct hot_function *functions_end = stubs->functions + plan->function_count + MOST_LIBRARY_CALLEES;
    stubs->unused_windows = (struct window *)whole_pages((u64)functions_end);
    u64 windows = stubs->arc_capacity / (FEW_CALLERS + 1);
    stubs->header = (struct stub_header *)whole_pages((u64)(stubs->unused_windows + windows));
    u64 end = (u64)stubs->header + PAGE_BYTES;
    for (int has_frame = 0; has_frame < 2; has_frame++) {
        bool is_needed = !has_frame || plan->framed_count;
        u64 bytes = is_needed ? whole_pages(stubs->arc_capacity * ARENA_BYTES_FOR_AN_ARC) : 0;
        stubs->arenas[has_frame] = (struct arena){end, end, end + bytes};
        end += bytes;
    }
    return end - (u64)start;
}

static void announce_arena(struct arena *arena, const char *unwound_like) {
    struct module_span span = {.bias = unwound_like - __ehdr_start, .start = arena->start, .end = arena->end};
    struct module_record *record = span.start < span.end ? announce_file("/", MODULE_STUBS, span) : NULL;
    if (record) add_generated_module(record->number);
}

/* Gives a refusal. */
static u32 follow(const struct module_record *record, struct stub_plan *plan) {
    if (stubs_count == MOST_STUBBED_MODULES || control->has_few_addresses) return REFUSED_NO_ROOM;
    struct stubs *stubs = &all_stubs[stubs_count];
    stubs->record = record;
    stubs->plan = plan;
    stubs->code_start = record->bias + plan->code_start;
    stubs->code_end = stubs->code_start + plan->code_bytes;
    if (!is_read_only(stubs->code_start, stubs->code_end) || !is_unchanged(stubs)) return REFUSED_CHANGED_CODE;

    u64 bytes = lay_out(stubs, (u8 *)stubs->code_start);
    u8 *start = map_near(record, stubs->code_start, bytes);
    if (!start) return REFUSED_NO_ROOM;
    lay_out(stubs, start);
    write_header(stubs);
    if (KERNEL(madvise, start, PAGE_BYTES, MADV_WIPEONFORK) ||
        KERNEL(mprotect, stubs->header, start + bytes - (u8 *)stubs->header, PROT_READ | PROT_EXEC)) {
        KERNEL(munmap, start, bytes);
        return REFUSED_BY_SYSTEM;
    }
    announce_arena(&stubs->arenas[false], hook_places.stub_without_frame);
    announce_arena(&stubs->arenas[true], hook_places.stub_with_frame);
    __atomic_store_n(&stubs_count, stubs_count + 1, __ATOMIC_RELEASE);
    update_hook_mode();
    return REFUSED_NOTHING;
}

void prepare_stubs(const struct module_record *record) {
    if (!__atomic_load_n(&record->taken, __ATOMIC_ACQUIRE) || !record->has_plan || control->closed) return;
    look_for_unseen_filter();
    long attached = KERNEL(shmat, record->plan_id, NULL, 0);
    if (failed(attached)) return;
    struct stub_plan *plan = (struct stub_plan *)attached;
    u32 refusal = follow(record, plan);
    if (refusal) {
        plan->refusal = refusal;
        KERNEL(shmdt, plan);
    } else {
        ADD(plan->uses, 1);
    }
}
