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

/* A window's stub counts the first arc alone, so those after it need stubs of their own. */
static bool is_left_behind(const struct stubs *stubs, const struct hot_arc *arc) {
    const struct hot_arc *first = arc;
    while (first->way == WITH_THE_ARC_BEFORE) first--;
    return first != arc && first->way == BY_ENTRY_STUB && stubs->functions[first->callee].window;
}

static void add_arc(struct stubs *stubs, const struct arc *warm) {
    const struct stub_plan *plan = stubs->plan;
    const struct planned_function *function = function_from(plan, warm->callee - stubs->code_start);
    if (!function || stubs->code_start + function->hook.end != warm->callee) return;
    u32 callee = function - plan->functions, callers = 0;
    EACH_ARC_INTO(arc, callee, stubs) {
        if (arc->caller == warm->caller && !is_left_behind(stubs, arc)) return;
        callers += wants_entry_stub(arc);
    }
    u8 site_bytes = certain_call_bytes(stubs, warm->caller, function);
    int way = site_bytes ? BY_SITE_STUB : BY_ENTRY_STUB;
    if (way == BY_ENTRY_STUB && callers >= 2 * WINDOW_PLACES) return;
    for (int i = 0; function && i < MOST_ARCS_IN_A_STUB && stubs->arc_count < stubs->arc_capacity; i++) {
        u32 *latest = &stubs->functions[function - plan->functions].latest_arc;
        stubs->site_count += way == BY_SITE_STUB;
        stubs->arcs[stubs->arc_count] = (struct hot_arc){
            warm->caller, warm->caller_module, function - plan->functions, *latest, way, site_bytes, NULL,
        };
        /* In this order, since another thread may fork at any moment. */
        __atomic_store_n(&stubs->arc_count, stubs->arc_count + 1, __ATOMIC_RELEASE);
        __atomic_store_n(latest, stubs->arc_count, __ATOMIC_RELEASE);
        function = successor(plan, function);
        way = WITH_THE_ARC_BEFORE;
    }
}

/* A call that reaches its thunk by a jump or through a register stays with the hook. */
static void add_library_arc(struct stubs *stubs, const struct arc *warm) {
    u8 site_bytes;
    const u64 *slot = certain_slot(stubs, warm->caller, &site_bytes);
    if (!slot || warm->callee - *slot >= THUNK_BYTES || stubs->arc_count == stubs->arc_capacity) return;
    for (const struct hot_arc *arc = stubs->arcs; arc < stubs->arcs + stubs->arc_count; arc++)
        if (arc->caller == warm->caller && arc->way == BY_IMPORT_STUB) return;
    stubs->site_count++;
    stubs->arcs[stubs->arc_count] = (struct hot_arc){
        warm->caller, warm->caller_module, warm->callee - thunks_start, 0, BY_IMPORT_STUB, site_bytes, slot,
    };
    __atomic_store_n(&stubs->arc_count, stubs->arc_count + 1, __ATOMIC_RELEASE);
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
    if (warmth->is_offered) (is_in_thunk(warmth->arc->callee) ? add_library_arc : add_arc)(stubs, warmth->arc);
    if (warmth->is_hot && is_table_due(stubs)) provide_stub_table(stubs);
    if (warmth->is_hot && is_batch_due(stubs)) stubs->is_frozen = !stub_waiting_arcs(stubs);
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
    struct window *window = stubs->functions[arc->callee].window;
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
