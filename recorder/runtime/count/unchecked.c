/* Lets stubs count without asking whether they may, for as long as the answer is certain.
 *
 * A stub must not count into the low table in another thread, in a forked child or during a pause, nor
 * go past a mock. Asking costs as much as counting. But in a process with one thread, each of those
 * events passes through the recorder first, and all stubs are then written anew with their checks.
 *
 * A thread that libc starts by itself, or a child of `clone`, comes into the program from outside. So
 * only calls from a function that has itself been counted go unchecked. */
#include <link.h>

#include "../core/next.h"
#include "../guard/guard.h"
#include "stubs.h"

static bool are_checks_for_good;

/* Those that we must hear of beforehand. */
static bool is_eventful(i32 number) {
    switch (number) {
#if defined(__x86_64__)
    case SYS_fork:
#endif
    case SYS_clone:
    case SYS_CLONE3:
    case SYS_mprotect:
    case SYS_pkey_mprotect:
    case SYS_prctl:
    case SYS_seccomp: return true;
    default: return false;
    }
}

/* We stand in front of libc's functions, but not of system calls that other code makes itself. */
static bool may_go_round_libc(const struct module_record *module) {
    if (!module) return true;
    if (module->kind != MODULE_PROGRAM && module->kind != MODULE_LIBRARY) return false;
    u32 libc = module_at((u64)__register_atfork), loader = module_at(_r_debug.r_ldbase);
    return module->number != libc && module->number != loader && may_make_call(module, is_eventful);
}

bool may_go_unchecked(void) {
    bool has_other_threads = first_thread != this_thread || this_thread->next;
    if (are_checks_for_good || has_other_threads || is_filtered) return false;
    /* A pause hides new threads, and an isolated library goes round our functions. */
    if (control->pauses || control->isolated_libraries) return false;
    const struct module_record *module;
    for (u64 index = 0; loaded_module(index, &module); index++)
        if (may_go_round_libc(module)) return false;
    return true;
}

void restore_checks(void) {
    for (struct stubs *stubs = all_stubs; stubs < all_stubs + stubs_count; stubs++) {
        if (!stubs->is_unchecked) continue;
        stubs->is_unchecked = false;
        refresh_modules();
        /* Its module is gone. */
        if (stubs->is_bypassed) continue;
        stubs->stubbed_count = 0;
        stubs->is_frozen = !stub_waiting_arcs(stubs);
        if (stubs->is_frozen) ADD(control->dropped_calls, 1);
    }
}

void keep_checks(void) {
    restore_checks();
    __atomic_store_n(&are_checks_for_good, true, __ATOMIC_RELEASE);
}

static void keep_checks_locked(void *unused) {
    (void)unused;
    keep_checks();
}

void require_checks(void) {
    if (control && !is_at_lock && !__atomic_load_n(&are_checks_for_good, __ATOMIC_ACQUIRE))
        run_locked(keep_checks_locked, NULL);
}
