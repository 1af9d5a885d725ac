/* What counting does when a process or a thread starts, and when a module goes. */
#include "../core/next.h"
#include "imports.h"
#include "stubs.h"

/* In hook-x86_64.S. No other architecture gets a plan. */
#define IN_THE_HOOKS __attribute__((weak, visibility("hidden")))
extern const char missed_fentry[] IN_THE_HOOKS, missed_mcount[] IN_THE_HOOKS;
extern const char stub_without_frame[] IN_THE_HOOKS, stub_with_frame[] IN_THE_HOOKS;
extern const char thunks[] __attribute__((visibility("hidden")));

void start_counting(void) {
    thunks_start = (u64)thunks;
    hook_places = (struct hook_places){missed_fentry, missed_mcount, stub_without_frame, stub_with_frame};
    update_hook_mode();
    __register_atfork(require_checks, NULL, NULL, NULL);
}

void use_thread_tables(void) {
    if (first_thread->next) keep_checks();
    use_table(this_thread->counting->table);
    use_stub_tables();
}

void forget_thread_tables(void) {
    /* A fork that nobody foresaw, as by generated code: the child has raced with its parent for their counters. */
    for (u32 i = 0; i < stubs_count; i++) ADD(control->dropped_calls, all_stubs[i].is_unchecked);
    keep_checks();
    use_table(NULL);
    forget_stub_tables();
    if (this_thread) this_thread->counting->table = NULL;
}

void retire_counts(u32 module) {
    retire_arcs(module);
    retire_stubs(module);
    unbind_imports(module);
}
