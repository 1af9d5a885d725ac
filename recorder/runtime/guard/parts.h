/* What the guard's files share. */
#pragma once

#include "guard.h"

/* The guard's frame. The command reads `position` from it, to unwind a thread that is in a call. */
struct guarded_call {
    struct position position;
    long number, result, arguments[6];
    int way;
    /* For arguments that point to a changed copy of the program's. */
    u64 mask, holder[3];
};

_Static_assert(offsetof(struct guarded_call, position.fp) == CALL_FP, "the guard relies on it");
_Static_assert(offsetof(struct guarded_call, number) == CALL_NUMBER, "the guard relies on it");
_Static_assert(offsetof(struct guarded_call, arguments) == CALL_ARGUMENTS, "the guard relies on it");
_Static_assert(offsetof(struct guarded_call, way) == CALL_WAY, "the guard relies on it");
_Static_assert(sizeof(struct guarded_call) <= CALL_BYTES, "the guard relies on it");

/* Makes the call from here, with its signal mask as it is. */
static inline long make_call(const struct guarded_call *call) {
    const long *a = call->arguments;
    return unfiltered_call(call->number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

static inline bool changes_stack(long number) {
    switch (number) {
#if defined(__x86_64__)
    case SYS_fork:
    case SYS_vfork:
#endif
    case SYS_clone:
    case SYS_CLONE3:
    case SYS_rt_sigreturn: return true;
    default: return false;
    }
}

/* No signal changes what these do, and the guard has no other business with them. */
static inline bool needs_no_guard(long number) {
    switch (number) {
    case SYS_brk:
    case SYS_clock_gettime:
    case SYS_exit:
    case SYS_exit_group:
    case SYS_getpid:
    case SYS_getppid:
    case SYS_getrusage:
    case SYS_gettid:
    case SYS_gettimeofday:
    case SYS_madvise:
    case SYS_mremap:
    case SYS_rt_sigpending:
    case SYS_rt_sigprocmask:
    case SYS_sched_yield:
    case SYS_set_robust_list:
    case SYS_sigaltstack: return true;
    default: return changes_stack(number);
    }
}

#pragma GCC visibility push(hidden)

/* trampolines.c. These want the lock. */

/* For a file whose byte `offset` is at `start`. No thread may be running that code. */
bool write_trampolines(const struct guard_plan *plan, u64 start, u64 end, u64 offset, int protection);
/* For code that is gone. */
void free_trampolines(u64 start, u64 end);
/* It may be asked without the lock. */
bool has_trampolines(u64 start, u64 end);

/* plans.c. These want the lock, and give whether every system call in that code is now guarded. */

bool guard_module(const struct module_record *module);
/* `call` is an `mmap` of a file that has succeeded. */
bool guard_mapping(const struct guarded_call *call);

/* mappings.c. These make the call. */

long map_code(struct guarded_call *call);
long protect_code(struct guarded_call *call);
long unmap_code(struct guarded_call *call);

/* cost.c */

/* For the length of `call`. False if it was blocked already. */
bool block_timer_signal(const struct guarded_call *call);

/* handlers.c. These make the call. */

long change_action(struct guarded_call *call);
long send_timer_signal(struct guarded_call *call);

#pragma GCC visibility pop
