/* What the files of the fast path share. docs/counting.md tells how it works.
 *
 * But for their tables, all that one module's stubs need is one mapping, near its code:
 *   the gate's page | the hot arcs | the functions | windows | the header | two arenas */
#pragma once

#include "tables.h"

#pragma GCC visibility push(hidden)

enum {
    /* An entry stub compares the caller with each that it knows. Branches among more than a few
     * mispredict, so then it looks the caller up in a window, by the lowest byte of its address. */
    FEW_CALLERS = 4,
    WINDOW_PLACES = 256,
    NO_CALLER = offsetof(struct arc_table, no_caller),
    /* How many functions one stub counts, where each only jumps on to the next. */
    MOST_FUNCTIONS_IN_A_STUB = 4,
    MOST_LIBRARY_CALLEES = 1024,
    /* Where a thunk's call of the hook ends. */
    THUNK_HOOK_END = 5,
};

/* An arc that stubs count, or are about to. Its index is its place in each thread's table. */
struct hot_arc {
    /* Entry stubs compare with it, so they stop once it has ARC_RETIRED. */
    u64 caller;
    u32 caller_module;
    /* An index into `functions`. */
    u32 callee;
    /* One more than the index of the callee's hot arc before this one, or 0. */
    u32 earlier;
    enum { BY_SITE_STUB, BY_ENTRY_STUB, WITH_THE_ARC_BEFORE } way : 8;
    /* The length of the call that a site stub stands in for. */
    u8 site_bytes;
};

/* Distances from a table's `no_caller` to its arcs, so an empty place matches no call. */
struct window {
    u32 places[WINDOW_PLACES];
};

struct hot_function {
    /* As `earlier`, for the latest of its hot arcs. */
    u32 latest_arc;
    /* The index of a library function that it jumps to, if its stubs count that call too; or 0. */
    u32 tail_callee;
    /* NULL while it has few callers. */
    struct window *window;
    /* The rest is for a library function. Its slot holds `entry`: its thunk, or else its entry stub. */
    u64 *slot;
    u64 thunk, entry, next_entry;
    /* A copy of the thunk's, within reach of the stubs. */
    u64 target;
};

struct stub_header {
    const void *missed_fentry, *missed_mcount;
    u8 unwind_rules[136];
};

/* Stubs lie side by side in the order in which they got hot, so they take few cache lines. */
struct arena {
    u64 start, unused, end;
};

struct stubs {
    const struct module_record *record;
    struct stub_plan *plan;
    /* The code that leads here. */
    u64 code_start, code_end;
    /* The read-only slots that stubs go past lie between these. */
    u64 slots_start, slots_end;
    /* They count no more; or there can be no more of them. */
    bool is_bypassed, is_frozen;
    /* Whether stubs for calls from within the module count without asking. See unchecked.c. */
    bool is_unchecked;
    /* All ones while the stubs may count. Otherwise 0, which the kernel also sets in a forked child. */
    u64 *gate;
    /* The process's first table is mapped again at `low_table`, where code can name its counters.
     * Once there is another, all stubs are written anew, to ask the thread for its own. */
    struct arc_table *first_table, *low_table;
    bool has_several_tables;
    /* Those from `stubbed_count` on are waiting for their stubs. */
    struct hot_arc *arcs;
    u32 stubbed_count, arc_count, arc_capacity;
    u32 site_count, batch_count;
    /* One for each in the plan, and then the library functions in the order in which they got hot. */
    struct hot_function *functions;
    u32 function_count;
    struct window *unused_windows;
    struct stub_header *header;
    /* By whether their stubs run after the callee's prologue. */
    struct arena arenas[2];
};

#define EACH_ARC_INTO(arc, callee, stubs)                                                     \
    for (const struct hot_arc *arc = hot_arc(stubs, stubs->functions[callee].latest_arc); arc; \
         arc = hot_arc(stubs, arc->earlier))

static inline const struct hot_arc *hot_arc(const struct stubs *stubs, u32 number) {
    return number ? &stubs->arcs[number - 1] : NULL;
}

static inline bool is_in_library(const struct stubs *stubs, u32 function) {
    return function >= stubs->plan->function_count;
}

static inline bool is_watched(const struct stubs *stubs, const u64 *slot) {
    return stubs->slots_start <= (u64)slot && (u64)slot < stubs->slots_end;
}

/* The next that the same stub counts, or NULL. */
static inline const struct hot_arc *arc_behind(const struct stubs *stubs, const struct hot_arc *arc) {
    return ++arc < stubs->arcs + stubs->arc_count && arc->way == WITH_THE_ARC_BEFORE ? arc : NULL;
}

static inline bool wants_entry_stub(const struct hot_arc *arc) {
    return arc->way == BY_ENTRY_STUB && !(arc->caller & ARC_RETIRED);
}

static inline u32 *place_in_window(struct window *window, const struct hot_arc *arc) {
    return &window->places[arc->caller % WINDOW_PLACES];
}

static inline u32 distance_to_arc(const struct stubs *stubs, const struct hot_arc *arc) {
    return TABLE_ARCS - NO_CALLER + (arc - stubs->arcs) * ARC_SIZE;
}

/* hot_arcs.c */

/* Whether it is just before a function, where a stub may be. */
bool is_in_prefix(const struct stubs *stubs, u64 address);
/* For a module that is gone: its own stubs, and its calls in those of others. */
void retire_stubs(u32 module);

/* library_callees.c */

/* The index of the library function behind a slot or a thunk of the module's, if stubs can lead to it.
 * Otherwise 0. */
u32 callee_behind_slot(struct stubs *stubs, const u64 *slot);
u32 callee_behind_thunk(struct stubs *stubs, u64 address);

/* unchecked.c */

/* Before a module's first batch. */
bool may_go_unchecked(void);

/* batches.c */

/* False if the system refuses. */
bool stub_waiting_arcs(struct stubs *stubs);

/* mode.c */

/* Only ever appended to, even if a module is unloaded. */
extern struct stubs all_stubs[MOST_STUBBED_MODULES];
extern u32 stubs_count;

/* stub_memory.c */

/* Lets the module's arcs get stubs, if the command has a plan for it and the system agrees. */
void prepare_stubs(const struct module_record *record);
/* A private, writable mapping of the planned code in the module's file, or NULL. */
u8 *map_planned_code(const struct module_record *record, const struct stub_plan *plan);

/* call_sites.c */

/* The length of the call that has just returned to `caller`, if it can lead to nothing but `callee`
 * and a stub can go past that one's hook. Otherwise 0. */
u8 certain_call_bytes(const struct stubs *stubs, u64 caller, const struct planned_function *callee);

/* The slot that the call which has just returned to `caller` certainly goes through, or NULL. It
 * sets `bytes` to the call's length. */
const u64 *certain_slot(const struct stubs *stubs, u64 caller, u8 *bytes);

/* stub_code.c */

/* Where stubs lead back into the hooks, and the places whose unwind rules are also theirs. */
extern struct hook_places {
    const char *missed_fentry, *missed_mcount, *stub_without_frame, *stub_with_frame;
} hook_places;

void write_header(const struct stubs *stubs);
/* Each of these gives the address of the stub that it has written, or 0 if the arena is full. */
u64 write_site_stub(struct stubs *stubs, struct draft *arenas, const struct hot_arc *arc);
/* Also 0 unless the callee has a prefix that is still free, and the stub needs no checks. */
u64 write_prefix_stub(struct stubs *stubs, struct draft *arenas, struct draft *code, const struct hot_arc *arc);
/* The arcs have one callee, and the likeliest comes last. */
u64 write_entry_stub(struct stubs *stubs, struct draft *arenas, const struct hot_arc **arcs, u32 count);
/* For all the arcs into the callee of `arc`. */
u64 write_window_stub(struct stubs *stubs, struct draft *arenas, const struct hot_arc *arc);

enum branch { CALL = 0xe8, JUMP = 0xe9 };

void reroute(struct draft *code, struct planned_call call, enum branch branch, u64 stub);

/* stub_tables.c */

/* Where, from the thread pointer, a stub finds the thread's table or NULL. One that counts at a fixed
 * address finds all ones in the low table's thread, and 0 in the others. */
long table_place(const struct stubs *stubs, bool is_low);
/* Points the stubs at the tables that `this_thread` has. */
void use_stub_tables(void);
void forget_stub_tables(void);
bool has_room_for_stub_tables(void);
/* For this thread, which has none. */
void provide_stub_table(struct stubs *stubs);
/* Puts all the hot arcs into the table of each thread that has one. */
void extend_stub_tables(const struct stubs *stubs);

#pragma GCC visibility pop
