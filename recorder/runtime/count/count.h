/* Counts calls: in the hooks that instrumented code calls, and in stubs for the hot arcs. */
#pragma once

#include "../core/core.h"

enum { MOST_STUBBED_MODULES = 32 };

/* One thread's tables. */
struct counting {
    struct arc_table *table, *stub_tables[MOST_STUBBED_MODULES];
};

#pragma GCC visibility push(hidden)

/* count.c. All but the first want the lock. */

void start_counting(void);
/* Points the hooks and the stubs at the tables that `this_thread` has. */
void use_thread_tables(void);
/* For a forked child, which must not count into its parent's. */
void forget_thread_tables(void);
/* For a module that is gone. */
void retire_counts(u32 module);

/* mode.c and arcs.c. These want the lock. */

void update_hook_mode(void);
void count_early_calls(void);

/* unchecked.c */

/* Makes all stubs check whether they may count: those that there are, and later ones too. These want
 * the lock. */
void restore_checks(void);
void keep_checks(void);
/* As the last, but takes the lock. It comes before a fork, or whatever may keep us from changing code. */
void require_checks(void);
/* Whether a function of that name forks, or starts a thread, without passing through us. */
bool is_unheard_of(const char *name);

/* imports.c. It wants the lock. */

/* For a module whose code is yet to make a call. `record` may be NULL. */
void count_library_calls(const struct module_record *record);

#pragma GCC visibility pop
