/* Chooses the arcs that get stubs, as the hook finds them much used.
 *
 * Changing code takes system calls, so it is done in batches: an arc starts to wait once it is warm,
 * and all that wait get their stubs when the hook has taken about as long over them as a batch will.
 * One more stub adds little to a batch, so some batches also take the call sites that are lukewarm. */
#include "imports.h"
#include "stubs.h"

enum { CALLS_FOR_A_BATCH = 8192, LUKEWARM_CALLS = 4 };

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

bool is_in_prefix(const struct stubs *stubs, u64 address) {
    u64 offset = address - stubs->code_start;
    const struct planned_function *next = offset < stubs->plan->code_bytes ? function_from(stubs->plan, offset) : NULL;
    return next && next->has_prefix && offset < next->start && next->start - offset <= PREFIX_BYTES;
}

/* The function that this one does nothing but jump to, if the hook comes first in that too. */
static const struct planned_function *successor(const struct stub_plan *plan,
                                                const struct planned_function *function) {
    const struct planned_function *next = function_from(plan, (i64)function->onward + 1);
    bool is_jumped_to = next && !function->returns_at_once && (i32)next->start == function->onward;
    return is_jumped_to && !next->has_frame ? next : NULL;
}

static void append(struct stubs *stubs, struct hot_arc arc) {
    u32 *latest = &stubs->functions[arc.callee].latest_arc;
    arc.earlier = *latest;
    stubs->site_count += arc.way == BY_SITE_STUB;
    stubs->arcs[stubs->arc_count] = arc;
    /* In this order, since another thread may fork at any moment. */
    __atomic_store_n(&stubs->arc_count, stubs->arc_count + 1, __ATOMIC_RELEASE);
    __atomic_store_n(latest, stubs->arc_count, __ATOMIC_RELEASE);
}

static u32 find_tail_callee(struct stubs *stubs, const struct planned_function *function) {
    const u64 *slot = (const u64 *)(stubs->record->bias + function->tail_slot);
    u32 callee = function->tail_slot ? callee_behind_slot(stubs, slot) : 0;
    return is_watched(stubs, slot) ? callee : 0;
}

/* With those that follow from it. Every arc into one function has the same, as its window needs. */
static void append_chain(struct stubs *stubs, struct hot_arc arc) {
    for (int functions = 1; !is_in_library(stubs, arc.callee); functions++) {
        const struct planned_function *function = &stubs->plan->functions[arc.callee];
        const struct planned_function *next = successor(stubs->plan, function);
        struct hot_function *hot = &stubs->functions[arc.callee];
        if (!hot->latest_arc) hot->tail_callee = find_tail_callee(stubs, function);
        if ((!next && !hot->tail_callee) || functions == MOST_FUNCTIONS_IN_A_STUB) break;
        append(stubs, arc);
        arc.callee = next ? (u32)(next - stubs->plan->functions) : hot->tail_callee;
        arc.way = WITH_THE_ARC_BEFORE;
    }
    append(stubs, arc);
}

/* These two set the arc's callee and `site_bytes`, and give whether a stub can count it. */

static bool trace_to_plan(const struct stubs *stubs, struct hot_arc *arc, u64 hook_end) {
    const struct planned_function *function = function_from(stubs->plan, hook_end - stubs->code_start);
    if (!function || stubs->code_start + function->hook.end != hook_end) return false;
    arc->callee = function - stubs->plan->functions;
    arc->site_bytes = certain_call_bytes(stubs, arc->caller, function);
    return true;
}

/* The stubs of a writable slot know it by its thunk, so it cannot hold an entry stub. */
static bool trace_to_library(struct stubs *stubs, struct hot_arc *arc, u64 hook_end) {
    if (!(arc->callee = callee_behind_thunk(stubs, hook_end))) return false;
    const u64 *slot = stubs->functions[arc->callee].slot;
    if (certain_slot(stubs, arc->caller, &arc->site_bytes) != slot) arc->site_bytes = 0;
    return arc->site_bytes || is_watched(stubs, slot);
}

/* An entry stub gets slower with each caller that it knows, so those must be warm. */
static void add_arc(struct stubs *stubs, const struct arc *seen) {
    if (stubs->arc_capacity - stubs->arc_count < MOST_FUNCTIONS_IN_A_STUB) return;
    struct hot_arc arc = {.caller = seen->caller, .caller_module = seen->caller_module};
    bool is_traced = is_in_thunk(seen->callee) ? trace_to_library(stubs, &arc, seen->callee)
                                               : trace_to_plan(stubs, &arc, seen->callee);
    if (!is_traced || (!arc.site_bytes && seen->calls < WARM_CALLS)) return;
    arc.way = arc.site_bytes ? BY_SITE_STUB : BY_ENTRY_STUB;
    u32 callers = 0;
    EACH_ARC_INTO(other, arc.callee, stubs) {
        if (other->caller == arc.caller) return;
        callers += wants_entry_stub(other);
    }
    if (arc.site_bytes || callers < 2 * WINDOW_PLACES) append_chain(stubs, arc);
}

static u32 module_to_stub(const struct arc *arc) {
    return is_in_thunk(arc->callee) ? arc->caller_module : arc->callee_module;
}

/* The warmest first, so that the stubs which run most lie together. Half of the room is kept for later. */
static void add_lukewarm_arcs(struct stubs *stubs) {
    const struct arc_table *table = this_thread->counting->table;
    for (u64 most = WARM_CALLS; table && most > LUKEWARM_CALLS; most /= 4)
        for (const struct arc *arc = table->arcs; arc < table->arcs + table->length; arc++) {
            if (arc->calls >= most || arc->calls < most / 4 || arc->callee & ARC_RETIRED) continue;
            if (stubs->arc_count >= stubs->arc_capacity / 2) return;
            if (module_to_stub(arc) == stubs->record->number) add_arc(stubs, arc);
        }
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
    /* Ever more rarely, since it reads the whole table. */
    stubs->batch_count++;
    if (!(stubs->batch_count & (stubs->batch_count - 1))) add_lukewarm_arcs(stubs);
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

/* A program may call into libraries, and yet have no function with a hook. */
static void prepare_caller(void *arc) {
    const struct module_record *entered = first_entered(((const struct arc *)arc)->caller - 1);
    if (entered) prepare_stubs(entered);
}

/* Called by the hooks after every WARM_CALLS calls along an arc. One that goes on coming here is
 * offered again, ever more rarely, since its caller may have been unloaded and loaded. */
void note_warm_arc(const struct arc *arc) {
    static THREAD_LOCAL u64 slow_calls;
    u32 module = module_to_stub(arc);
    struct stubs *stubs = this_thread ? stubs_of(module) : NULL;
    bool is_programs_import = is_in_thunk(arc->callee) && module == program_module();
    if (!stubs && is_programs_import && arc->calls == WARM_CALLS && !is_at_lock) run_locked(prepare_caller, (void *)arc);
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
