/* Sets the recorder up in a new process and in a forked child, and ties its parts together. */
#include <sys/mman.h>

#include "core/next.h"
#include "count/count.h"
#include "interpose/interpose.h"
#include "latency/latency.h"
#include "sample/sample.h"
#include "tasks/tasks.h"
#include "threads.h"

/* Tells the clean-exit file of a program that it has nothing to do. */
EXPORT const int cargo_gprof_recorder = 1;

/* AddressSanitizer refuses to run behind a preloaded library. ASAN_OPTIONS also tells it, for a
 * program that has this function itself, but test scripts often set that variable afresh. */
EXPORT const char *__asan_default_options(void) {
    return "verify_asan_link_order=0";
}

/* A forked child must not count into its parent's tables, and has none of its timers. */
static void separate_from_parent(void) {
    identify_process();
    announce_process();
    process.unloading = 0;
    forget_other_threads();
    update_hook_mode();
}

static void after_fork_in_child(void) {
    /* For kernels before 4.14 and for qemu-user, which do not wipe it. */
    wiped_on_fork.table_offset = 0;
    wiped_on_fork.hook_mode = HOOK_NOT_SET_UP;
    wiped_on_fork.lock = UNLOCKED;
    leave(enter());
}

static void prepare_for_filter(bool is_for_all_threads) {
    refresh_modules();
    await_announced_modules();
    map_shared_memory_ahead();
    give_up_guards_for_filter();
    if (!MAY_CALL(rt_sigreturn)) stop_sampling(is_for_all_threads);
}

static int parse_id(const char *digits) {
    unsigned id = 0;
    while (*digits) id = id * 10 + (*digits++ - '0');
    return id;
}

static bool starts_with_words(char **arguments, const char *words) {
    for (; *arguments && (words = after_prefix(words, *arguments)); arguments++)
        if (*words++ != ' ') return !words[-1];
    return false;
}

static bool is_unrecorded(char **arguments, char **environment) {
    const char *words = find_variable(environment, UNRECORDED_VARIABLE "=");
    for (; words && *arguments; arguments++)
        if (starts_with_words(arguments, words)) return true;
    return false;
}

/* Linked with `-z initfirst`, so this runs before any other constructor, even libc's. */
__attribute__((constructor)) static void start(int count, char **arguments, char **environment) {
    (void)count;
    const char *id = find_variable(environment, CONTROL_VARIABLE "=");
    if (id) inherit_filters(find_variable(environment, FILTERS_VARIABLE "="));
    process.is_unrecorded = id && is_unrecorded(arguments, environment);
    if (!id || process.is_unrecorded || !attach_shared_memory(parse_id(id))) {
        wiped_on_fork.hook_mode = HOOK_OFF;
        return;
    }
    events = (struct events){
        .forked = separate_from_parent, .found_thread = adopt_unknown_thread,
        .unloaded = retire_counts, .filtering = prepare_for_filter,
    };
    commands_filters = control->seccomp_filters;
    look_for_unseen_filter();
    KERNEL(madvise, &wiped_on_fork, sizeof wiped_on_fork, MADV_WIPEONFORK);
    identify_process();
    find_program();
    start_counting();
    remember_control_id(id);
    find_next_functions();
    __register_atfork(NULL, NULL, after_fork_in_child, NULL);
    note_limits();
    measure_signal_frames();
    take_signal(SAMPLE_SIGNAL);
    change_signal_mask(SIG_UNBLOCK, CLOCK_SIGNAL_BITS);

    u64 mask = enter();
    refresh_modules();
    start_guards(stop_precise_clocks);
    if (guards.have_started) take_signal(TIMER_SIGNAL);
    start_timing();
    start_following_tasks();
    adopt_main_thread((u64)arguments);
    announce_process();
    count_library_calls(program_record());
    count_early_calls();
    leave(mask);
}
