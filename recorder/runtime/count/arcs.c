/* Counts a call that the hook could not: the first along an arc, or the first in a thread. */
#include "imports.h"
#include "stubs.h"

enum {
    FIRST_CAPACITY = 256,
    GROWTH = 4,
    /* A probe never wraps round; it may run this far past the last hashed place. */
    OVERHANG = 126,
    MOST_EARLY_CALLS = 1024,
};

/* Calls from before our constructor: `ifunc` resolvers, which run while the loader relocates. */
static struct call {
    u64 caller, callee;
} early_calls[MOST_EARLY_CALLS];
static u64 early_call_count;

static u64 capacity(const struct arc_table *table) {
    return table->mask / ARC_SIZE + 1;
}

/* Gives the thread an empty, larger table. The old one keeps its counts and is never moved, since
 * a signal handler may have brought us here while the hook beneath it holds a pointer to an arc. */
static struct arc_table *grow(struct thread *thread) {
    u64 places = thread->counting->table ? capacity(thread->counting->table) * GROWTH : FIRST_CAPACITY, reference;
    struct arc_table *table = new_table(places + OVERHANG, 0, &reference);
    if (!table) return NULL;
    table->mask = (places - 1) * ARC_SIZE;
    publish(&control->new_tables, table, reference);
    return thread->counting->table = use_table(table);
}

/* The place that holds `wanted`, or else an empty one; NULL if the table is too full. */
static struct arc *find(struct arc_table *table, const struct arc *wanted) {
    u64 hash = wanted->caller * wanted->callee * HASH_FACTOR >> 32;
    struct arc *arc = &table->arcs[(hash & table->mask) / ARC_SIZE];
    for (; arc->callee; arc++)
        if (arc->caller == wanted->caller && (arc->callee & ~ARC_RETIRED) == wanted->callee &&
            arc->caller_module == wanted->caller_module &&
            arc->callee_module == wanted->callee_module)
            return arc;
    /* Sparse tables, because each further probe in the hook is a branch that mispredicts. */
    bool has_room = table->used < capacity(table) / 4 && arc < &table->arcs[table->length - 1];
    return has_room ? arc : NULL;
}

static bool count(u64 caller, u64 callee) {
    struct thread *thread = this_thread;
    if (!thread) return false;
    /* Every call comes here while a library is unloaded. */
    if (!process.unloading || !is_permanent(caller - 1) || !is_permanent(callee - 1)) refresh_modules();
    await_announced_modules();
    u32 thunks = thunk_module_at(callee - 1);
    const struct module_record *entered = thunks ? NULL : first_entered(callee - 1);
    if (entered && entered != program_record()) count_library_calls(entered);
    if (entered) prepare_stubs(entered);
    struct arc wanted = {caller, callee, 0, module_at(caller - 1), thunks ? thunks : module_at(callee - 1)};
    struct arc *arc = thread->counting->table ? find(thread->counting->table, &wanted) : NULL;
    if (!arc && grow(thread)) arc = find(thread->counting->table, &wanted);
    if (!arc) return false;
    if (!arc->callee) {
        thread->counting->table->used++;
        arc->caller = caller;
        arc->caller_module = wanted.caller_module;
        arc->callee_module = wanted.callee_module;
    }
    __atomic_store_n(&arc->callee, callee, __ATOMIC_RELEASE);
    ADD(arc->calls, 1);
    return true;
}

static void count_locked(void *argument) {
    const struct call *call = argument;
    if (!this_thread) events.found_thread(process.callers_mask);
    if (!process.paused && !count(call->caller, call->callee)) ADD(control->dropped_calls, 1);
}

/* Called by the hooks. */
void count_slowly(u64 caller, u64 callee) {
    if (!control) {
        if (early_call_count < MOST_EARLY_CALLS) {
            early_calls[early_call_count].caller = caller;
            early_calls[early_call_count].callee = callee;
        }
        early_call_count++;
        return;
    }
    if (is_filtered && is_at_lock) ADD(control->dropped_calls, 1);
    else run_locked(count_locked, &(struct call){caller, callee});
}

void count_early_calls(void) {
    for (u64 i = 0; i < early_call_count; i++)
        if (i >= MOST_EARLY_CALLS || !count(early_calls[i].caller, early_calls[i].callee))
            ADD(control->dropped_calls, 1);
}
