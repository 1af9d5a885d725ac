/* Gets at the entry, the arguments and the return of functions that the command has chosen.
 *
 * A jump takes the place of a function's first instructions, which move to a trampoline. So every
 * call is seen, from whatever file or pointer, and no return address is touched. Where the function
 * starts with the counting hook, the jump comes after that. docs/recorder.md has the limits. */
#pragma once

#include "../layout.h"

/* What the assembly knows of the two structures below. */
#define DETOUR_HANDLER 0
#define DETOUR_ORIGINAL 8
#define DETOURED_RESULTS 72
#define DETOURED_DETOUR 88
#define DETOURED_HAS_RUN 96
#define DETOURED_BYTES 104

#ifndef __ASSEMBLER__
#include "../core/core.h"

struct detoured_call;

/* One function's. It is read-only. */
struct detour {
    /* Runs in place of the function, and on the program's stack. Unless it calls `proceed`, the
     * function runs once it has returned. It finds every register as the caller left it, and may
     * change no vector register. */
    void (*handler)(struct detoured_call *call);
    /* The moved instructions, which go on into the function. */
    const void *original;
    /* The plan's word for the handler. */
    u64 argument;
};

struct detoured_call {
    /* The integer ones that came in registers: six on x86-64, eight on AArch64. The rest of the
     * array keeps other registers. */
    u64 arguments[9];
    /* Set by `proceed`. */
    u64 results[2];
    const struct detour *detour;
    u64 has_run;
};

_Static_assert(offsetof(struct detour, original) == DETOUR_ORIGINAL, "the assembly relies on it");
_Static_assert(offsetof(struct detoured_call, results) == DETOURED_RESULTS, "the assembly relies on it");
_Static_assert(offsetof(struct detoured_call, detour) == DETOURED_DETOUR, "the assembly relies on it");
_Static_assert(offsetof(struct detoured_call, has_run) == DETOURED_HAS_RUN, "the assembly relies on it");
_Static_assert(sizeof(struct detoured_call) == DETOURED_BYTES, "the assembly relies on it");

/* The part of the recorder that the detours of one purpose are for. */
struct detour_user {
    void (*handler)(struct detoured_call *call);
    /* NULL, or a THREAD_LOCAL flag. While it is set, calls may go past the handler at little cost. */
    const bool *bypass;
    /* NULL, or what to do when an exception or a cancellation leaves any call of `proceed`. */
    void (*unwinding)(void);
    /* NULL, or assembly that takes the place of both `detour_entry` and the handler. */
    const void *entry;
};

#pragma GCC visibility push(hidden)

/* By purpose. Each is set before the first call of `place_detours`. */
extern struct detour_user detour_users[DETOUR_PURPOSES];

/* Follows the plans of the modules that are new since the last time, whose code no thread should be
 * running. It waits for the command. Wants the lock. */
void place_detours(void);
/* The same from a constructor, if some user has set `events.opened`. It takes the lock. */
void place_first_detours(void);
/* Whether we have changed any of these bytes. Wants the lock. */
bool holds_detour_jump(u64 start, u64 end);

/* Runs the function now, and gives its first result. Only for one that takes no argument on the stack. */
u64 proceed(struct detoured_call *call);

#pragma GCC visibility pop
#endif
