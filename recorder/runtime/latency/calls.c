/* Notes the start and the end of each timed call. A signal handler may make timed calls at any point
 * in here, and leaves the thread's stack of open calls as it found it. */
#include "../core/ticks.h"
#include "latency.h"

#if defined(__x86_64__)

enum {
    /* From the Itanium C++ ABI. */
    CLEANUP_PHASE = 2,
    CONTINUE_UNWINDING = 8,
    /* How many of the innermost open calls an exception may be leaving. */
    UNWINDING_CANDIDATES = 8,
};

#define BARRIER() __atomic_signal_fence(__ATOMIC_SEQ_CST)
/* One instruction, so that a signal handler cannot come between. */
#define BUMP(place, amount) __asm__("addq %1, %0" : "+m"(place) : "er"((u64)(amount)))

/* By the hash of its slot: when a call last returned in another thread than the one that began it. */
static u64 moved_at[THUNK_PLACES];

/* The inverse is in the analysis crate's `events/latency.rs`. */
static inline u64 bucket_of(u64 nanoseconds) {
    u64 shift = 63 - __builtin_clzll(nanoseconds | 1 << BUCKET_BITS) - BUCKET_BITS;
    u64 bucket = (shift << BUCKET_BITS) + (nanoseconds >> shift);
    return bucket < DURATION_BUCKETS ? bucket : DURATION_BUCKETS - 1;
}

static inline struct open_call take_call(struct timing *timing, u64 index) {
    struct open_call call = timing->open[index];
    /* Those above it are suspended in other fibers. */
    for (u64 i = index + 1; i < timing->depth; i++) {
        timing->open[i - 1] = timing->open[i];
        BARRIER();
    }
    BARRIER();
    timing->depth--;
    BUMP(call.table->nesting, -(u64)call.is_on_own_stack);
    BUMP(call.table->ended, 1);
    return call;
}

static inline void show_outermost(struct timing *timing) {
    if (timing->depth) timing->log->open_function = timing->open[0].table->function;
    __atomic_store_n(&timing->log->open_start, timing->depth ? timing->open[0].start : 0, __ATOMIC_RELEASE);
}

/* Drops the calls that `longjmp` has left, given that all below `slot` is gone. */
static inline void drop_abandoned(struct timing *timing, u64 slot, bool is_on_own_stack) {
    while (timing->depth) {
        const struct open_call *top = &timing->open[timing->depth - 1];
        if (top->slot != slot && !(is_on_own_stack && top->is_on_own_stack && top->slot < slot)) return;
        BUMP(take_call(timing, timing->depth - 1).table->abandoned, 1);
        if (!timing->depth) show_outermost(timing);
    }
}

static inline void finish(struct timing *timing, const struct open_call *call, u64 end) {
    u64 ticks = end > call->start ? end - call->start : 0;
    u64 nanoseconds = (unsigned __int128)ticks * timing_plan->tick_scale >> TICK_SCALE_BITS;
    struct call_table *table = call->table;
    BUMP(table->buckets[bucket_of(nanoseconds)], 1);
    if (!call->is_on_own_stack || !table->nesting) BUMP(table->nanoseconds, nanoseconds);
    if (nanoseconds > table->floor || table->epoch != timing_plan->epoch) note_slow_call(timing, call, nanoseconds);
    struct call_log *log = timing->log;
    if (log->watched_start != call->start) return;
    log->calls[log->count % LOGGED_CALLS] = (struct logged_call){call->start, nanoseconds, table->function};
    __atomic_store_n(&log->count, log->count + 1, __ATOMIC_RELEASE);
}

static u64 drop_call(void) {
    ADD(timing_plan->dropped_calls, 1);
    return 0;
}

/* Gives the thunk to call the function from, or 0 to jump to it. */
u64 begin_call(const struct detour *detour, const u64 *slot) {
    if (is_at_lock || control->closed) return 0;
    u32 function = detour->argument % MOST_TIMED_FUNCTIONS, thunk = thunk_at(*slot);
    struct timing *timing = own_timing();
    struct call_table *table = timing ? timing->tables[function] : NULL;
    if (__builtin_expect(!table, false)) {
        if (!(table = open_call_table(function))) return drop_call();
        timing = this_timing;
    }
    bool is_tail_call = thunk != NO_THUNK, is_on_own_stack = (u64)slot - timing->stack_bottom < timing->stack_bytes;
    if (is_tail_call) {
        drop_abandoned(timing, (u64)slot - 1, is_on_own_stack);
        /* A loop may lead back to a function's first instruction. */
        const struct open_call *top = &timing->open[timing->depth - 1];
        if (timing->depth && top->slot == (u64)slot && top->table == table) return 0;
    } else {
        drop_abandoned(timing, (u64)slot, is_on_own_stack);
        if ((thunk = find_thunk(*slot)) == NO_THUNK) thunk = add_thunk(*slot);
    }
    if (process.paused) return 0;
    u64 depth = timing->depth;
    if (thunk == NO_THUNK || depth == timing->most_depth) return drop_call();

    struct open_call *call = &timing->open[depth];
    BUMP(table->entered, 1);
    BUMP(table->nesting, is_on_own_stack);
    /* So that a handler does not take what was here before for an abandoned call. */
    call->slot = (u64)slot;
    BARRIER();
    timing->depth = depth + 1;
    BARRIER();
    *call = (struct open_call){(u64)slot, read_ticks(), table, thunk, is_tail_call, is_on_own_stack};
    if (!depth) show_outermost(timing);
    return is_tail_call ? 0 : first_return_thunk + thunk * RETURN_THUNK_BYTES;
}

void end_call(u64 slot) {
    u64 end = read_ticks();
    struct timing *timing = own_timing();
    bool is_on_own_stack = timing && slot - timing->stack_bottom < timing->stack_bytes;
    if (timing) drop_abandoned(timing, slot - 1, is_on_own_stack);
    for (u64 index = timing ? timing->depth : 0; index--;) {
        if (timing->open[index].slot != slot) continue;
        struct open_call call = take_call(timing, index);
        if (!is_on_own_stack && moved_at[first_place(slot)] > call.start) BUMP(call.table->abandoned, 1);
        else finish(timing, &call, end);
        if (!index) show_outermost(timing);
        if (!call.is_tail_call) return;
    }
    if (!is_on_own_stack) moved_at[first_place(slot)] = end;
}

/* The personality routine of the frame above each thunk. It needs nothing of the unwinder's: the call
 * that is being left is the nearest whose return address is still in place. */
int unwind_call(int version, int actions) {
    (void)version;
    const struct timing *timing = actions & CLEANUP_PHASE ? own_timing() : NULL;
    u64 here = (u64)__builtin_frame_address(0), nearest = ~0ull, candidates = 0;
    for (u64 index = timing ? timing->depth : 0; index-- && candidates < UNWINDING_CANDIDATES;) {
        const struct open_call *call = &timing->open[index];
        if (call->slot < here) continue;
        bool is_in_place = call->slot < nearest && (call->is_on_own_stack || is_readable(call->slot)) &&
                           thunk_at(*(const u64 *)call->slot) == call->thunk;
        if (is_in_place) nearest = call->slot;
        candidates += nearest != ~0ull;
    }
    if (candidates) end_call(nearest);
    return CONTINUE_UNWINDING;
}

#endif
