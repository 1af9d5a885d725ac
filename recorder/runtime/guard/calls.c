/* Decides what each system call of the program's needs. */
#include <linux/futex.h>
#include <sys/prctl.h>
#include <sys/shm.h>

#include "parts.h"

/* Flags of `io_uring_enter`: its last argument holds the mask's address, or lies in a ring's memory. */
enum { HAS_EXTENDED_ARGUMENT = 8, HAS_REGISTERED_ARGUMENT = 64 };

static void give_up(void *is_for_filter) {
    is_for_filter ? give_up_guards_for_filter() : give_up_guards();
}

/* A bad address stays, for the kernel to refuse. */
static long with_timer_bit(struct guarded_call *call, long mask, bool is_set) {
    if (!is_readable(mask)) return mask;
    call->mask = (*(const u64 *)mask & ~TIMER_SIGNAL_BIT) | (is_set ? TIMER_SIGNAL_BIT : 0);
    return (long)&call->mask;
}

/* For an argument that points to some words, the first of which is the address of a mask. */
static long holder_with_timer_bit(struct guarded_call *call, long holder, int words) {
    if (!is_readable(holder) || !*(const u64 *)holder || !is_readable(holder + 8 * (words - 1))) return holder;
    copy_bytes(call->holder, (const void *)holder, 8 * words);
    call->holder[0] = with_timer_bit(call, call->holder[0], true);
    return (long)call->holder;
}

/* Some calls sleep under a mask of their own, and some take pending signals. */
static void keep_timer_signal_from(struct guarded_call *call) {
    long *a = call->arguments;
    switch (call->number) {
    case SYS_rt_sigsuspend: a[0] = with_timer_bit(call, a[0], true); break;
    case SYS_ppoll: a[3] = with_timer_bit(call, a[3], true); break;
    case SYS_epoll_pwait:
    case SYS_EPOLL_PWAIT2: a[4] = with_timer_bit(call, a[4], true); break;
    case SYS_pselect6:
    case SYS_io_pgetevents: a[5] = holder_with_timer_bit(call, a[5], 2); break;
    case SYS_IO_URING_ENTER:
        if (a[3] & HAS_REGISTERED_ARGUMENT) run_locked(give_up, NULL);
        else if (a[3] & HAS_EXTENDED_ARGUMENT) a[4] = holder_with_timer_bit(call, a[4], 3);
        else a[4] = with_timer_bit(call, a[4], true);
        break;
    case SYS_rt_sigtimedwait: a[0] = with_timer_bit(call, a[0], false); break;
#if defined(__x86_64__)
    case SYS_signalfd:
#endif
    case SYS_signalfd4: a[1] = with_timer_bit(call, a[1], false); break;
    }
}

static int made(struct guarded_call *call, long (*make)(struct guarded_call *)) {
    call->result = make(call);
    return WAY_NOTHING;
}

/* Called by the guard. */
int before_call(struct guarded_call *call) {
    /* The kernel ignores the upper half. */
    long number = call->number = (int)call->number, *a = call->arguments;
    if (changes_stack(number)) return WAY_IN_PLACE;
    if (number == SYS_rt_sigaction && guards.have_started) return made(call, change_action);
    if (number == SYS_tgkill && (int)a[2] == TIMER_SIGNAL && guards.have_started)
        return made(call, send_timer_signal);
    if (!guards.are_whole || needs_no_guard(number)) return WAY_CALL;

    switch (number) {
    case SYS_futex:
        if ((a[1] & FUTEX_CMD_MASK) == FUTEX_WAKE) return WAY_CALL;
        break;
    case SYS_mmap: return a[2] & PROT_EXEC ? made(call, map_code) : WAY_CALL;
    case SYS_mprotect:
    case SYS_pkey_mprotect: return a[2] & PROT_EXEC ? made(call, protect_code) : WAY_CALL;
    case SYS_munmap: return has_trampolines(a[0], a[0] + a[1]) ? made(call, unmap_code) : WAY_CALL;
    case SYS_shmat:
        if (a[2] & SHM_EXEC) run_locked(give_up, NULL);
        break;
    case SYS_prctl:
    case SYS_seccomp:
        /* Without a last argument it only asks what the kernel can do, or sets the strict mode. */
        if (number == SYS_prctl ? (int)a[0] == PR_SET_SECCOMP && (a[1] == 1 || a[2]) : a[2] || !(a[0] | a[1]))
            run_locked(give_up, call);
        break;
    default: keep_timer_signal_from(call);
    }
    return guards.are_whole && block_timer_signal(call) ? WAY_CALL_AND_RELEASE : WAY_CALL;
}
