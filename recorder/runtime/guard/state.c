/* Whether the guards can be relied on. */
#include "guard.h"

struct guards guards;
bool guards_are_filtered;

bool is_in_parents_memory(void) {
    return wiped_on_fork.hook_mode != HOOK_NOT_SET_UP && KERNEL(getpid) != process.pid;
}

bool is_after_guarded_call(const ucontext_t *context) {
    u64 pc = PC_OF(context);
    return (u64)guards.instruction <= pc && pc <= (u64)guards.call_end;
}

void give_up_guards(void) {
    if (!guards.are_whole || is_in_parents_memory()) return;
    guards.stop_timers();
    __atomic_store_n(&guards.are_whole, false, __ATOMIC_SEQ_CST);
}

void give_up_guards_for_filter(void) {
    give_up_guards();
    guards_are_filtered = !guards.are_whole;
}
