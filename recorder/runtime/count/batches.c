/* Gives all of a module's waiting arcs their stubs, and leads its code to them. */
#include "stubs.h"

static struct draft arenas, code;

static void stub_site(struct stubs *stubs, const struct hot_arc *arc) {
    u64 stub = write_prefix_stub(stubs, &arenas, &code, arc) ?: write_site_stub(stubs, &arenas, arc);
    u32 end = arc->caller - stubs->code_start;
    if (stub) reroute(&code, (struct planned_call){end - arc->site_bytes, end}, CALL, stub);
}

static void put_in_window(const struct stubs *stubs, const struct hot_arc *arc) {
    u32 *place = place_in_window(stubs->functions[arc->callee].window, arc);
    if (!wants_entry_stub(arc) || *place) return;
    __atomic_store_n(place, distance_to_arc(stubs, arc), __ATOMIC_RELEASE);
}

/* Once in a batch for each function, at the latest of its arcs. Its old stub stays, for threads in it. */
static void stub_entry(struct stubs *stubs, const struct hot_arc *arc) {
    struct hot_function *function = &stubs->functions[arc->callee];
    if (function->window) return put_in_window(stubs, arc);
    const struct hot_arc *callers[FEW_CALLERS + 1];
    u32 count = 0;
    EACH_ARC_INTO(other, arc->callee, stubs) {
        if (wants_entry_stub(other) && count <= FEW_CALLERS) callers[count++] = other;
    }
    if (!count || callers[0] != arc) return;
    if (count > FEW_CALLERS) {
        function->window = stubs->unused_windows++;
        EACH_ARC_INTO(other, arc->callee, stubs) put_in_window(stubs, other);
    }
    u64 stub = function->window ? write_window_stub(stubs, &arenas, arc)
                                : write_entry_stub(stubs, &arenas, callers, count);
    if (stub && function->slot) function->next_entry = stub;
    else if (stub) reroute(&code, stubs->plan->functions[arc->callee].hook, JUMP, stub);
}

/* Once the stubs are in place. */
static void fill_slots(const struct stubs *stubs) {
    for (u32 i = stubs->plan->function_count; i < stubs->function_count; i++) {
        struct hot_function *function = &stubs->functions[i];
        bool is_due = function->next_entry && *function->slot == function->entry;
        if (is_due && overwrite_word(function->slot, function->next_entry, PROT_READ))
            function->entry = function->next_entry;
        function->next_entry = 0;
    }
}

bool stub_waiting_arcs(struct stubs *stubs) {
    if (!open_draft(&arenas, stubs->arenas[0].start, stubs->arenas[1].end, NULL)) return false;
    /* From the file if it is still there, so that /proc goes on naming it. */
    u8 *copy = map_planned_code(stubs->record, stubs->plan);
    if (!open_draft(&code, stubs->code_start, stubs->code_end, copy)) return close_draft(&arenas, false);
    extend_stub_tables(stubs);
    while (stubs->stubbed_count < stubs->arc_count) {
        const struct hot_arc *arc = &stubs->arcs[stubs->stubbed_count++];
        if (arc->way == BY_SITE_STUB) stub_site(stubs, arc);
        if (arc->way == BY_ENTRY_STUB) stub_entry(stubs, arc);
    }
    if (!close_draft(&code, close_draft(&arenas, true))) return false;
    fill_slots(stubs);
    if (stubs->plan->most_sites < stubs->site_count) stubs->plan->most_sites = stubs->site_count;
    return true;
}
