/* Knows the library functions that a module's stubs lead to, and their slots. */
#include "imports.h"
#include "stubs.h"

/* A program must change the protection of such a slot to put a mock there, and we notice that. */
static void watch_if_read_only(struct stubs *stubs, const u64 *slot) {
    u64 start = (u64)slot, end = start + sizeof *slot;
    if (stubs->slots_end && stubs->slots_start < start) start = stubs->slots_start;
    if (stubs->slots_end > end) end = stubs->slots_end;
    if (is_watched(stubs, slot) || !is_read_only(start, end)) return;
    stubs->slots_start = start;
    stubs->slots_end = end;
}

u32 callee_behind_slot(struct stubs *stubs, const u64 *slot) {
    for (u32 i = stubs->plan->function_count; i < stubs->function_count; i++)
        if (stubs->functions[i].slot == slot) return *slot == stubs->functions[i].entry ? i : 0;
    u64 thunk = *slot, index = (thunk - thunks_start) / THUNK_BYTES;
    if (slot_of_thunk(stubs->record, index) != slot) return 0;
    bool is_bound = module_at(thunk_targets[index]) != stubs->record->number;
    if (!is_bound || stubs->function_count - stubs->plan->function_count == MOST_LIBRARY_CALLEES) return 0;
    watch_if_read_only(stubs, slot);
    stubs->functions[stubs->function_count] =
        (struct hot_function){.slot = (u64 *)slot, .thunk = thunk, .entry = thunk, .target = thunk_targets[index]};
    return __atomic_fetch_add(&stubs->function_count, 1, __ATOMIC_RELEASE);
}

u32 callee_behind_thunk(struct stubs *stubs, u64 address) {
    const u64 *slot = slot_of_thunk(stubs->record, (address - thunks_start) / THUNK_BYTES);
    return slot ? callee_behind_slot(stubs, slot) : 0;
}
