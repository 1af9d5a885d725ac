/* Lets stubs count without asking whether they may, for as long as the answer is certain.
 *
 * A stub must not count into the low table in another thread, in a forked child or during a pause, nor
 * go past a mock. Asking costs as much as counting. But in a process with one thread, each of those
 * events passes through interpose/ first, and all stubs are then written anew with their checks. */
#include <link.h>

#include "../core/next.h"
#include "../guard/guard.h"
#include "stubs.h"

static bool are_checks_for_good;

/* The system calls that we must hear of beforehand. We do only where they go through libc. */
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

/* These fork without handlers, or have libc start a thread that runs the program's code. */
static const char unheard_of[][16] = {
    "_Fork",    "clone",      "getaddrinfo_a", "mq_notify",   "lio_listio", "lio_listio64",
    "aio_read", "aio_read64", "aio_write",     "aio_write64", "aio_fsync",  "aio_fsync64",
};

/* Linkers let one name be the end of another. */
bool is_unheard_of(const char *name) {
    u64 length = text_length(name);
    for (u64 i = 0; i < sizeof unheard_of / sizeof *unheard_of; i++) {
        u64 wanted = text_length(unheard_of[i]);
        if (wanted <= length && is_same_text(name + length - wanted, unheard_of[i])) return true;
    }
    return false;
}

static bool may_import_unheard_of(const struct link_map *library) {
    const char *names = dynamic_table(library, DT_STRTAB);
    u64 bytes = names ? dynamic_value(library, DT_STRSZ) : 0;
    for (const char *name = names; name < names + bytes; name += text_length(name) + 1)
        if (is_unheard_of(name)) return true;
    return false;
}

static bool may_surprise_us(const struct module_record *module) {
    if (!module) return true;
    if (module->kind != MODULE_PROGRAM && module->kind != MODULE_LIBRARY) return false;
    u32 libc = module_at((u64)__register_atfork), loader = module_at(_r_debug.r_ldbase);
    if (module->number == libc || module->number == loader) return false;
    const struct link_map *library = library_at(module->start);
    return !library || may_import_unheard_of(library) || may_make_call(module, is_eventful);
}

bool may_go_unchecked(void) {
    bool has_other_threads = first_thread != this_thread || this_thread->next;
    if (are_checks_for_good || has_other_threads || is_filtered) return false;
    /* Such a library goes round our functions. */
    if (control->isolated_libraries) return false;
    const struct module_record *module;
    for (u64 index = 0; loaded_module(index, &module); index++)
        if (may_surprise_us(module)) return false;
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
