/* What the files of the fast path share. docs/counting.md tells how it works.
 *
 * The stubs of one module are one mapping, near its code:
 *   a page with the gates | the header | site stubs | entry stubs for __fentry__ | and for mcount */
#pragma once

#include "recorder.h"

#pragma GCC visibility push(hidden)

/* No stub crosses a cache line. */
enum { SITE_STUB_BYTES = 32, ENTRY_STUB_BYTES = 64 };

/* An entry stub finds a caller in its function's window of arcs, by the caller's lowest byte. */
enum { WINDOW = 256, ARC_SHIFT = 5 };

/* Where one module's stubs find a thread's counters. A stub adds the thread's value to the gate's,
 * and counts only if that carries. A gate is 0 or just below it, so it carries unless one is 0. */
struct counters {
    u64 site_calls;
    /* For the address of the first window, shifted right by ARC_SHIFT. */
    u64 windows;
};

struct stub_header {
    const void *missed_fentry, *missed_mcount;
    u8 unwind_rules[112];
};

struct stubs {
    u32 module;
    u32 site_count, entry_count;
    /* The code that leads here. */
    u64 code_start, code_end;
    bool is_bypassed;
    /* While the stubs may count: where, from the thread pointer, each of their `counters` is.
     * Otherwise 0, which the kernel also sets in a forked child. */
    struct counters *gates;
    struct stub_header *header;
    u8 *sites, *fentries, *mcounts, *end;
    /* The module numbers that samples know the two kinds of frame by. */
    u32 numbers[2];
};

/* stub_code.c */

/* Sets the sizes and places in `stubs`, for a mapping at `start`. */
void lay_out_stubs(struct stubs *stubs, const struct stub_plan *plan, u8 *start);
/* Fills in the stubs, and leads the calls in `copy` to them. */
void write_stubs(const struct stubs *stubs, const struct stub_plan *plan, u8 *copy);

/* stub_tables.c */

/* Only ever appended to, even if a module is unloaded. */
extern struct stubs all_stubs[MOST_STUBBED_MODULES];
extern u32 stubs_count;

/* The values that open the gates of the stubs with this index. */
struct counters open_gates(u32 index);
/* Where the window of an entry stub begins. No two begin at one place, so the caller alone tells
 * whose an arc is. */
u32 window_of(const struct stubs *stubs, u32 entry);

#pragma GCC visibility pop
