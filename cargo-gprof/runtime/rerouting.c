/* Sends a module's calls through stubs, by the command's plan.
 *
 * Live code is never written to. A private copy of it is changed, and then takes its place in one
 * system call. So other threads may be running it, and a refusal on the way leaves all as it was. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "stubs.h"

/* In hook-x86_64.S. No other architecture gets a plan. */
extern const char stub_without_frame[] __attribute__((weak, visibility("hidden")));
extern const char stub_with_frame[] __attribute__((weak, visibility("hidden")));
extern const char __ehdr_start[] __attribute__((visibility("hidden")));

/* A call reaches 2 GiB, and both the code and its stubs must fit in that. */
#define FARTHEST (1500ull << 20)
#define STEP (50ull << 20)

/* Gives a refusal, or sets `copy`. */
static u32 map_copy(const struct module_record *record, const struct stub_plan *plan, u8 **copy) {
    long file = KERNEL(openat, AT_FDCWD, record->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (failed(file)) return REFUSED_CHANGED_CODE;
    struct stat status;
    bool is_same = !KERNEL(fstat, file, &status) && status.st_ino == record->identity.inode &&
                   (u64)status.st_size > plan->file_offset + plan->code_bytes - PAGE_BYTES;
    if (is_same)
        *copy = (u8 *)KERNEL(mmap, NULL, plan->code_bytes, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_POPULATE, file, plan->file_offset);
    KERNEL(close, file);
    return !is_same ? REFUSED_CHANGED_CODE : failed((long)*copy) ? REFUSED_NO_ROOM : REFUSED_NOTHING;
}

/* A breakpoint, a mock or another tool may have changed the live code. */
static bool is_unchanged(const u64 *live, const u64 *copy, u64 bytes) {
    u64 difference = 0;
    for (u64 i = 0; i < bytes / sizeof(u64); i++) difference |= live[i] ^ copy[i];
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

static u32 announce_stubs(const u8 *start, const u8 *end, const char *stand_in) {
    struct module_span span = {.bias = stand_in - __ehdr_start, .start = (u64)start, .end = (u64)end};
    struct module_record *record = start < end ? announce_file("/", MODULE_STUBS, span) : NULL;
    return record ? record->number : 0;
}

/* Gives a refusal, or else has used up `copy`. */
static u32 swap_in(const struct module_record *record, const struct stub_plan *plan, u8 *copy) {
    u64 code = record->bias + plan->code_start, code_bytes = plan->code_bytes;
    if (!is_unchanged((const u64 *)code, (const u64 *)copy, code_bytes)) return REFUSED_CHANGED_CODE;
    struct stubs *stubs = &all_stubs[stubs_count];
    lay_out_stubs(stubs, plan, (u8 *)code);
    u64 bytes = ((u64)stubs->end - code + PAGE_BYTES - 1) & -PAGE_BYTES;
    u8 *start = map_near(record, code, bytes);
    if (!start) return REFUSED_NO_ROOM;
    lay_out_stubs(stubs, plan, start);
    stubs->module = record->number;
    stubs->code_start = code;
    stubs->code_end = code + code_bytes;
    write_stubs(stubs, plan, copy);
    if (KERNEL(madvise, start, PAGE_BYTES, MADV_WIPEONFORK) ||
        KERNEL(mprotect, start + PAGE_BYTES, bytes - PAGE_BYTES, PROT_READ | PROT_EXEC) ||
        KERNEL(mprotect, copy, code_bytes, PROT_READ | PROT_EXEC)) {
        KERNEL(munmap, start, bytes);
        return REFUSED_BY_SYSTEM;
    }
    stubs->numbers[0] = announce_stubs(stubs->sites, stubs->mcounts, stub_without_frame);
    stubs->numbers[1] = announce_stubs(stubs->mcounts, stubs->end, stub_with_frame);
    __atomic_store_n(&stubs_count, stubs_count + 1, __ATOMIC_RELEASE);
    update_hook_mode();
    long moved = KERNEL(mremap, copy, code_bytes, code_bytes, MREMAP_MAYMOVE | MREMAP_FIXED, code);
    return failed(moved) ? REFUSED_BY_SYSTEM : REFUSED_NOTHING;
}

static u32 follow(const struct module_record *record, const struct stub_plan *plan) {
    if (stubs_count == MOST_STUBBED_MODULES || control->has_few_addresses) return REFUSED_NO_ROOM;
    u8 *copy = NULL;
    u32 refusal = map_copy(record, plan, &copy);
    if (refusal) return refusal;
    refusal = swap_in(record, plan, copy);
    if (refusal) KERNEL(munmap, copy, plan->code_bytes);
    return refusal;
}

void reroute_calls(const struct module_record *record) {
    if (!__atomic_load_n(&record->taken, __ATOMIC_ACQUIRE) || !record->has_plan || control->closed) return;
    long attached = KERNEL(shmat, record->plan_id, NULL, 0);
    if (failed(attached)) return;
    struct stub_plan *plan = (struct stub_plan *)attached;
    u32 refusal = follow(record, plan);
    if (refusal) plan->refusal = refusal;
    else ADD(plan->uses, 1);
    KERNEL(shmdt, plan);
}

void open_stubs(bool is_open) {
    for (u32 i = 0; i < stubs_count; i++) {
        struct counters gates = is_open && !all_stubs[i].is_bypassed ? open_gates(i) : (struct counters){0, 0};
        __atomic_store_n(&all_stubs[i].gates->site_calls, gates.site_calls, __ATOMIC_SEQ_CST);
        __atomic_store_n(&all_stubs[i].gates->windows, gates.windows, __ATOMIC_SEQ_CST);
    }
}

u64 list_stubs(u32 *numbers, u64 room) {
    u64 count = 0;
    for (u32 i = 0; i < 2 * stubs_count && count < room; i++)
        if (all_stubs[i / 2].numbers[i % 2]) numbers[count++] = all_stubs[i / 2].numbers[i % 2];
    return count;
}
