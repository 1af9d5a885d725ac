/* Gives a thread the table that a module's stubs count into, once it has made many calls.
 *
 * Until then its calls go to the hook, so threads and processes that do little need none. */
#include <sys/mman.h>

#include "imports.h"
#include "stubs.h"

enum { LOW_TABLE_SPACING = 2 << 20 };

static THREAD_LOCAL struct {
    const struct arc_table *own;
    /* All ones if that is the low table, and otherwise 0. */
    u32 is_low;
} tables[MOST_STUBBED_MODULES];

long table_place(const struct stubs *stubs, bool is_low) {
    u64 index = stubs - all_stubs;
    return (is_low ? (u64)&tables[index].is_low : (u64)&tables[index].own) - thread_pointer();
}

/* Always by one address: AMD's processors miss their cache when a line is used by two in turn. */
void use_stub_tables(void) {
    for (u32 i = 0; i < stubs_count; i++) {
        const struct arc_table *table = this_thread->counting->stub_tables[i];
        bool is_low = table && table == all_stubs[i].first_table;
        tables[i].own = is_low ? all_stubs[i].low_table : table;
        tables[i].is_low = -is_low;
    }
}

void forget_stub_tables(void) {
    for (u32 i = 0; i < stubs_count; i++) all_stubs[i].first_table = NULL;
    if (!this_thread) return;
    for (u32 i = 0; i < stubs_count; i++) this_thread->counting->stub_tables[i] = NULL;
    use_stub_tables();
}

static void extend(struct arc_table *table, const struct stubs *stubs) {
    for (u64 i = table->used; i < stubs->arc_count; i++) {
        const struct hot_arc *hot = &stubs->arcs[i];
        u64 thunk = stubs->functions[hot->callee].thunk;
        u64 callee = thunk ? thunk + THUNK_HOOK_END : stubs->code_start + stubs->plan->functions[hot->callee].hook.end;
        u32 module = thunk ? thunk_module_at(callee) : stubs->record->number;
        if (hot->way == WITH_THE_ARC_BEFORE) callee |= ARC_FOLLOWS;
        table->arcs[i] = (struct arc){hot->caller, callee, 0, hot->caller_module, module};
    }
    __atomic_store_n(&table->used, stubs->arc_count, __ATOMIC_RELEASE);
}

void extend_stub_tables(const struct stubs *stubs) {
    for (struct thread *thread = first_thread; thread; thread = thread->next)
        if (thread->counting->stub_tables[stubs - all_stubs]) extend(thread->counting->stub_tables[stubs - all_stubs], stubs);
}

/* The last and largest part of the heap is kept for the hooks, which have nothing to fall back on. */
bool has_room_for_stub_tables(void) {
    return control->heap_used >> SEGMENT_SHIFT < HEAP_SEGMENTS - 1;
}

/* Below 2 GiB, and there as far as can be from the heap of a program that is not position-independent.
 * An old length of 0 asks for a second mapping of the same shared memory. */
static bool map_again_low(struct stubs *stubs, const struct arc_table *table) {
    u64 bytes = table_bytes(stubs->arc_capacity, true), limit = 1ull << 31;
    look_for_unseen_filter();
    if (!stubs->low_table) {
        u64 hint = limit - (stubs - all_stubs + 1) * LOW_TABLE_SPACING;
        long place = KERNEL(mmap, hint, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (failed(place)) return false;
        if ((u64)place + bytes > limit) return KERNEL(munmap, place, bytes), false;
        stubs->low_table = (struct arc_table *)place;
    }
    return !failed(KERNEL(mremap, table, 0, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, stubs->low_table));
}

void provide_stub_table(struct stubs *stubs) {
    struct arc_table **table = &this_thread->counting->stub_tables[stubs - all_stubs];
    u64 reference;
    if (!(*table = new_table(stubs->arc_capacity, stubs->record->number, &reference))) return;
    (*table)->no_caller = ~0ull;
    extend(*table, stubs);
    publish(&control->new_tables, *table, reference);
    if (!stubs->has_several_tables && !stubs->first_table && map_again_low(stubs, *table)) {
        stubs->first_table = *table;
    } else if (!stubs->has_several_tables) {
        stubs->has_several_tables = true;
        stubs->stubbed_count = 0;
    }
    use_stub_tables();
}
