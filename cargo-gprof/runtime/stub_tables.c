/* Gives a thread the counters that stubs add to, once it has made many calls along one arc.
 *
 * Until then its calls go to the hook, so threads and processes that do little need no table as
 * large as their code. */
#include "stubs.h"

enum {
    FEWEST_WINDOWS = 2048,
    /* Odd, so that it only shuffles. Hot functions are often neighbours, and would crowd. */
    SHUFFLE = 40503,
};

struct stubs all_stubs[MOST_STUBBED_MODULES];
u32 stubs_count;
static THREAD_LOCAL struct counters counters[MOST_STUBBED_MODULES];

struct counters open_gates(u32 index) {
    u64 base = thread_pointer();
    return (struct counters){(u64)&counters[index].site_calls - base, (u64)&counters[index].windows - base};
}

static u32 window_count(const struct stubs *stubs) {
    return 2u << (31 - __builtin_clz((stubs->entry_count - 1) | (FEWEST_WINDOWS - 1)));
}

u32 window_of(const struct stubs *stubs, u32 entry) {
    return entry * SHUFFLE & (window_count(stubs) - 1);
}

/* Aligned, so that a stub can put the caller's byte straight into the address. */
static struct arc *first_window(struct arc_table *table) {
    return (struct arc *)(((u64)table->arcs + WINDOW * ARC_SIZE - 1) & -(WINDOW * ARC_SIZE));
}

void use_stub_tables(void) {
    for (u32 i = 0; i < stubs_count; i++) {
        struct arc_table *table = this_thread->stub_tables[i];
        struct counters gates = open_gates(i);
        counters[i].site_calls = table ? (u64)&table->arcs[table->length] - gates.site_calls : 0;
        counters[i].windows = table ? ((u64)first_window(table) >> ARC_SHIFT) - gates.windows : 0;
    }
}

void forget_stub_tables(void) {
    for (u32 i = 0; i < stubs_count; i++) this_thread->stub_tables[i] = NULL;
    use_stub_tables();
}

static struct arc_table *new_stub_table(const struct stubs *stubs) {
    /* The last and largest part of the heap is kept for the hooks, which have nothing to fall back on. */
    if (control->heap_used >> SEGMENT_SHIFT >= HEAP_SEGMENTS - 1) return NULL;
    u64 reference;
    struct arc_table *table =
        new_table(window_count(stubs) + 2 * WINDOW, stubs->site_count * sizeof(u64), &reference);
    if (!table) return NULL;
    table->stubbed_module = stubs->module;
    publish(&control->new_tables, table, reference);
    return table;
}

/* The first arc to want a place keeps it, since an interrupted stub may be about to add to it. */
static void take_over(const struct arc *hot, u32 index, u32 entry) {
    struct arc_table **table = &this_thread->stub_tables[index];
    if (!*table) *table = new_stub_table(&all_stubs[index]);
    if (!*table) return;
    use_stub_tables();
    struct arc *arc = first_window(*table) + window_of(&all_stubs[index], entry) + hot->caller % WINDOW;
    if (arc->callee || hot->callee & ARC_RETIRED) return;
    arc->callee = hot->callee;
    arc->caller_module = hot->caller_module;
    arc->callee_module = hot->callee_module;
    __atomic_store_n(&arc->caller, hot->caller, __ATOMIC_RELEASE);
}

/* Called by the hook that the entry stub at `stub` fell back on. */
void hand_arc_to_stubs(const struct arc *hot, const u8 *stub) {
    u64 mask = enter();
    for (u32 i = 0; this_thread && i < stubs_count; i++)
        if (all_stubs[i].fentries <= stub && stub < all_stubs[i].end)
            take_over(hot, i, (stub - all_stubs[i].fentries) / ENTRY_STUB_BYTES);
    leave(mask);
}

void retire_stub_arcs(u32 module) {
    for (struct thread *thread = first_thread; thread; thread = thread->next)
        for (u32 i = 0; i < stubs_count; i++) {
            struct arc_table *table = thread->stub_tables[i];
            for (u64 place = 0; table && place < table->length; place++)
                if (table->arcs[place].caller_module == module)
                    __atomic_fetch_or(&table->arcs[place].caller, ARC_RETIRED, __ATOMIC_RELAXED);
        }
}
