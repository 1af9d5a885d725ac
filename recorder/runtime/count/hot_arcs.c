/* Chooses the arcs that get stubs, as the hook finds them much used.
 *
 * Changing code takes system calls, so it is done in batches: an arc starts to wait once it is warm,
 * and all that wait get their stubs when the hook has taken about as long over them as a batch will. */
#include "imports.h"
#include "stubs.h"

enum { CALLS_FOR_A_BATCH = 8192 };

/* The first function whose call of the hook ends at `offset` or later, or NULL. */
static const struct planned_function *function_from(const struct stub_plan *plan, i64 offset) {
    u32 low = 0, high = plan->function_count;
    while (low < high) {
        u32 middle = (low + high) / 2;
        if (plan->functions[middle].hook.end < offset) low = middle + 1;
        else high = middle;
    }
    return low < plan->function_count ? &plan->functions[low] : NULL;
}

/* The function that this one does nothing but jump to, if the hook comes first in that too. */
static const struct planned_function *successor(const struct stub_plan *plan,
                                                const struct planned_function *function) {
    const struct planned_function *next = function_from(plan, (i64)function->onward + 1);
    bool is_jumped_to = next && !function->returns_at_once && (i32)next->start == function->onward;
    return is_jumped_to && !next->has_frame ? next : NULL;
}

static bool is_in_plan(const struct stubs *stubs, u64 return_address) {
    i64 offset = return_address - stubs->code_start;
    const struct stub_plan *plan = stubs->plan;
    const struct planned_function *next = function_from(plan, offset);
    if (!next) next = plan->functions + plan->function_count;
    return next > plan->functions && offset <= next[-1].end;
}

/* A program must change the protection of such a slot to put a mock there, and we notice that. */
static bool watch_if_read_only(struct stubs *stubs, const u64 *slot) {
    u64 start = (u64)slot, end = start + sizeof *slot;
    if (stubs->slots_end && stubs->slots_start < start) start = stubs->slots_start;
    if (stubs->slots_end > end) end = stubs->slots_end;
    if (end - start == stubs->slots_end - stubs->slots_start) return true;
    if (!is_read_only(start, end)) return false;
    stubs->slots_start = start;
    stubs->slots_end = end;
    return true;
}

static u32 thunk_index(u64 address) {
    return (address - thunks_start) / THUNK_BYTES;
}

/* Whether the slot leads to a thunk whose target the loader has bound. */
static bool leads_to_library(const struct stubs *stubs, const u64 *slot) {
    return is_in_thunk(*slot) && module_at(thunk_targets[thunk_index(*slot)]) != stubs->record->number;
}

static void append(struct stubs *stubs, struct hot_arc arc) {
    u32 *latest = arc.slot ? NULL : &stubs->functions[arc.callee].latest_arc;
    if (latest) arc.earlier = *latest;
    stubs->site_count += arc.way == BY_SITE_STUB;
    stubs->arcs[stubs->arc_count] = arc;
    /* In this order, since another thread may fork at any moment. */
    __atomic_store_n(&stubs->arc_count, stubs->arc_count + 1, __ATOMIC_RELEASE);
    if (latest) __atomic_store_n(latest, stubs->arc_count, __ATOMIC_RELEASE);
}

/* With those that follow from it. Every arc into one function has the same, as its window needs. */
static void add_chain(struct stubs *stubs, struct hot_arc arc) {
    const struct planned_function *function, *next = &stubs->plan->functions[arc.callee];
    for (int i = 0; next && i < MOST_FUNCTIONS_IN_A_STUB; i++, next = successor(stubs->plan, function)) {
        function = next;
        arc.callee = function - stubs->plan->functions;
        struct hot_function *hot = &stubs->functions[arc.callee];
        const u64 *slot = (const u64 *)(stubs->record->bias + function->tail_slot);
        if (!hot->latest_arc && function->tail_slot && leads_to_library(stubs, slot) && watch_if_read_only(stubs, slot))
            hot->tail_thunk = thunk_index(*slot) + 1;
        append(stubs, arc);
        arc.way = WITH_THE_ARC_BEFORE;
        if (!hot->tail_thunk) continue;
        arc.callee = hot->tail_thunk - 1;
        arc.slot = slot;
        return append(stubs, arc);
    }
}

static void add_function_arc(struct stubs *stubs, struct hot_arc arc, u64 hook_end) {
    const struct planned_function *function = function_from(stubs->plan, hook_end - stubs->code_start);
    if (!function || stubs->code_start + function->hook.end != hook_end) return;
    arc.callee = function - stubs->plan->functions;
    u32 callers = 0;
    EACH_ARC_INTO(other, arc.callee, stubs) {
        if (other->caller == arc.caller) return;
        callers += wants_entry_stub(other);
    }
    arc.site_bytes = certain_call_bytes(stubs, arc.caller, function);
    arc.way = arc.site_bytes ? BY_SITE_STUB : BY_ENTRY_STUB;
    if (arc.site_bytes || callers < 2 * WINDOW_PLACES) add_chain(stubs, arc);
}

/* A call through a register stays with the hook, and so does a jump that no chain has. */
static void add_library_arc(struct stubs *stubs, struct hot_arc arc, u64 hook_end) {
    arc.slot = certain_slot(stubs, arc.caller, &arc.site_bytes);
    if (!arc.slot || *arc.slot + THUNK_HOOK_END != hook_end || !leads_to_library(stubs, arc.slot)) return;
    for (const struct hot_arc *other = stubs->arcs; other < stubs->arcs + stubs->arc_count; other++)
        if (other->caller == arc.caller && other->slot) return;
    watch_if_read_only(stubs, arc.slot);
    arc.callee = thunk_index(hook_end);
    arc.way = BY_SITE_STUB;
    append(stubs, arc);
}

static void add_arc(struct stubs *stubs, const struct arc *warm) {
    if (stubs->arc_capacity - stubs->arc_count <= MOST_FUNCTIONS_IN_A_STUB) return;
    struct hot_arc arc = {.caller = warm->caller, .caller_module = warm->caller_module};
    arc.is_from_plan = is_in_plan(stubs, warm->caller);
    (is_in_thunk(warm->callee) ? add_library_arc : add_function_arc)(stubs, arc, warm->callee);
}

static struct stubs *stubs_of(u32 module) {
    for (u32 i = 0; i < __atomic_load_n(&stubs_count, __ATOMIC_ACQUIRE); i++)
        if (all_stubs[i].record->number == module && !all_stubs[i].is_bypassed) return &all_stubs[i];
    return NULL;
}

static bool is_batch_due(const struct stubs *stubs) {
    return !stubs->is_frozen && stubs->stubbed_count < stubs->arc_count;
}

static bool is_table_due(const struct stubs *stubs) {
    bool is_of_use = stubs->stubbed_count || is_batch_due(stubs);
    return is_of_use && !this_thread->counting->stub_tables[stubs - all_stubs] && has_room_for_stub_tables();
}

static void make_batch(struct stubs *stubs) {
    if (!stubs->low_table && !stubs->has_several_tables) return;
    if (!stubs->stubbed_count && !stubs->has_several_tables) stubs->is_unchecked = may_go_unchecked();
    stubs->is_frozen = !stub_waiting_arcs(stubs);
    /* There must be room to write them all anew. */
    for (const struct arena *arena = stubs->arenas; stubs->is_unchecked && arena < stubs->arenas + 2; arena++)
        if (arena->unused - arena->start > (arena->end - arena->start) / 4) restore_checks();
}

struct warmth {
    struct stubs *stubs;
    const struct arc *arc;
    bool is_offered, is_hot;
};

static void tend(void *argument) {
    const struct warmth *warmth = argument;
    struct stubs *stubs = warmth->stubs;
    if (process.unloading) return;
    refresh_modules();
    if (stubs->is_bypassed) return;
    if (warmth->is_offered) add_arc(stubs, warmth->arc);
    if (warmth->is_hot && is_table_due(stubs)) provide_stub_table(stubs);
    if (warmth->is_hot && is_batch_due(stubs)) make_batch(stubs);
}

/* Called by the hooks after every WARM_CALLS calls along an arc. One that goes on coming here is
 * offered again, ever more rarely, since its caller may have been unloaded and loaded. */
void note_warm_arc(const struct arc *arc) {
    static THREAD_LOCAL u64 slow_calls;
    u32 module = is_in_thunk(arc->callee) ? arc->caller_module : arc->callee_module;
    struct stubs *stubs = this_thread ? stubs_of(module) : NULL;
    if (!stubs || control->closed) return;
    if (arc->calls > WARM_CALLS) slow_calls += WARM_CALLS;
    bool is_offered = !stubs->is_frozen && !(arc->calls & (arc->calls - 1));
    bool is_hot = slow_calls >= CALLS_FOR_A_BATCH && (is_batch_due(stubs) || is_table_due(stubs));
    if ((!is_offered && !is_hot) || is_at_lock) return;
    if (is_hot) slow_calls = 0;
    run_locked(tend, &(struct warmth){stubs, arc, is_offered, is_hot});
}

static void retire(const struct stubs *stubs, struct hot_arc *arc) {
    __atomic_fetch_or(&arc->caller, ARC_RETIRED, __ATOMIC_RELAXED);
    struct window *window = arc->slot ? NULL : stubs->functions[arc->callee].window;
    u32 *place = window ? place_in_window(window, arc) : NULL;
    if (place && *place == distance_to_arc(stubs, arc)) __atomic_store_n(place, 0, __ATOMIC_RELAXED);
}

void retire_stubs(u32 module) {
    for (struct stubs *stubs = all_stubs; stubs < all_stubs + stubs_count; stubs++) {
        stubs->is_bypassed |= stubs->record->number == module;
        if (stubs->is_bypassed) continue;
        for (struct hot_arc *arc = stubs->arcs; arc < stubs->arcs + stubs->arc_count; arc++)
            if (arc->caller_module == module) retire(stubs, arc);
    }
}
