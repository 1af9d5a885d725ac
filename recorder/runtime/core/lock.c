/* The process's one lock, in a page that a forked child finds wiped. */
#include <linux/futex.h>

#include "core.h"

union wiped_on_fork wiped_on_fork __attribute__((aligned(LARGEST_PAGE_BYTES)));

_Static_assert(offsetof(union wiped_on_fork, hook_mode) == GATE_MODE, "the hooks rely on it");

THREAD_LOCAL bool is_at_lock;

void lock(void) {
    is_at_lock = true;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (__atomic_exchange_n(&wiped_on_fork.lock, LOCKED, __ATOMIC_ACQUIRE) == UNLOCKED) return;
    /* The holder may be a thread whose seccomp filter keeps it from waking us. */
    static const struct timespec patience = {.tv_nsec = 10000000};
    while (__atomic_exchange_n(&wiped_on_fork.lock, CONTENDED, __ATOMIC_ACQUIRE) != UNLOCKED)
        KERNEL(futex, &wiped_on_fork.lock, FUTEX_WAIT_PRIVATE, CONTENDED, &patience);
}

void unlock(void) {
    if (__atomic_exchange_n(&wiped_on_fork.lock, UNLOCKED, __ATOMIC_RELEASE) == CONTENDED)
        KERNEL(futex, &wiped_on_fork.lock, FUTEX_WAKE_PRIVATE, 1);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    is_at_lock = false;
}
