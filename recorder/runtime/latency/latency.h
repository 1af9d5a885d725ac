/* Times every call of the functions that `--latency` names. docs/latency.md tells how.
 *
 * A call returns by way of a thunk that stands for its call site, and that alone knows where to go
 * on. So the program's course never rests on what a thread has noted, and `longjmp`, exceptions and
 * fibers can at worst leave a call untimed. */
#pragma once

#include "../detour/detour.h"

#if defined(__x86_64__)

struct open_call {
    /* Where its return address is. */
    u64 slot;
    u64 start;
    struct call_table *table;
    u32 thunk;
    /* Whether a timed function jumped here, so that the two return together. */
    bool is_tail_call;
    bool is_on_own_stack;
};

/* One thread's. It passes to a new thread along with its `struct thread`. */
struct timing {
    u32 pid, tid;
    char thread_name[16];
    u64 stack_bottom, stack_bytes;
    struct call_log *log;
    u64 log_reference;
    u64 depth, most_depth;
    struct call_table *tables[MOST_TIMED_FUNCTIONS];
    struct open_call open[];
};

#pragma GCC visibility push(hidden)

/* thunks-x86_64.S */

extern const char timed_entry[], return_thunks[];

/* sites.c */

enum { NO_THUNK = MOST_RETURN_THUNKS, THUNK_PLACES = 2 * MOST_RETURN_THUNKS };

extern struct timing_plan *timing_plan;
/* The address of the first thunk, and where each goes on to. */
extern u64 first_return_thunk;
extern u64 return_addresses[MOST_RETURN_THUNKS];
/* A hash table of their numbers plus one. */
extern u16 thunk_places[THUNK_PLACES];
/* NO_THUNK if all are taken. */
u32 add_thunk(u64 return_address);

static inline u64 first_place(u64 address) {
    return (address * HASH_FACTOR >> 20) % THUNK_PLACES;
}

static inline u32 find_thunk(u64 return_address) {
    for (u64 place = first_place(return_address);; place = (place + 1) % THUNK_PLACES) {
        u32 number = __atomic_load_n(&thunk_places[place], __ATOMIC_ACQUIRE);
        if (!number) return NO_THUNK;
        if (return_addresses[number - 1] == return_address) return number - 1;
    }
}

/* NO_THUNK if the address is in none. */
static inline u32 thunk_at(u64 address) {
    u64 number = (address - first_return_thunk) / RETURN_THUNK_BYTES;
    return number < MOST_RETURN_THUNKS ? number : NO_THUNK;
}

/* tables.c */

extern THREAD_LOCAL struct timing *this_timing;
/* Gives this thread a `timing` and a table for the function. NULL if there is no memory. */
struct call_table *open_call_table(u32 function);
void note_slow_call(const struct timing *timing, const struct open_call *call, u64 nanoseconds);

/* NULL before the thread's first timed call. A forked child starts anew. */
static inline struct timing *own_timing(void) {
    struct timing *timing = this_timing;
    return timing && timing->pid == process.pid && wiped_on_fork.hook_mode != HOOK_NOT_SET_UP ? timing : NULL;
}

/* Tells a sample which call it falls in, and has that call's duration logged. */
static inline void watch_timed_call(struct sample *sample) {
    const struct timing *timing = own_timing();
    sample->call_start = timing ? timing->log->open_start : 0;
    if (!sample->call_start) return;
    sample->call_log = timing->log_reference;
    timing->log->watched_start = sample->call_start;
}

/* start.c. Before any detour is placed. */
void start_timing(void);

#pragma GCC visibility pop

#else

static inline void watch_timed_call(struct sample *sample) {
    sample->call_start = 0;
}

static inline void start_timing(void) {}

#endif
