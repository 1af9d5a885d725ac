/* Stands in front of `syscall`, by which programs go round the functions that we stand in front of. */
#include <stdarg.h>

#include "../count/count.h"
#include "../sample/sample.h"
#include "interpose.h"

static __attribute__((noinline)) long set_action(int signal, const struct kernel_action *action,
                                                 struct kernel_action *old, long mask_bytes) {
    if (action && !is_readable((u64)action)) return NEXT(syscall)(SYS_rt_sigaction, signal, action, old, mask_bytes);
    struct kernel_action copy = action ? *action : (struct kernel_action){0};
    /* Resetting every signal would make ours fatal. */
    struct kernel_action *ours = action && signal != SAMPLE_SIGNAL ? &copy : NULL;
    struct kernel_action before = exchange_action(signal, ours);
    long result = NEXT(syscall)(SYS_rt_sigaction, signal, ours, old, mask_bytes);
    if (!result && old) reveal_action(old, &before);
    return result;
}

EXPORT long syscall(long number, ...) {
    va_list list;
    va_start(list, number);
    long a = va_arg(list, long), b = va_arg(list, long), c = va_arg(list, long);
    long d = va_arg(list, long), e = va_arg(list, long), f = va_arg(list, long);
    va_end(list);
    u64 mask;
    switch (control ? number : -1) {
    case SYS_rt_sigaction: return set_action(a, (void *)b, (void *)c, d);
    case SYS_seccomp: return set_filter(number, a, b, c);
#if defined(__x86_64__)
    case SYS_fork:
#endif
    case SYS_clone:
    case SYS_CLONE3: require_checks(); break;
    case SYS_prctl:
        if ((int)a == SET_MDWE) require_checks();
        if ((int)a == PR_SET_SECCOMP) return set_filter(number, a, b, c);
        break;
    case SYS_mprotect:
    case SYS_pkey_mprotect: note_protection(a, b, c); break;
    case SYS_rt_sigprocmask:
        if (!is_readable(b)) break;
        mask = *(const u64 *)b & ~CLOCK_SIGNAL_BITS;
        return NEXT(syscall)(number, a, &mask, c, d);
    }
    long result = NEXT(syscall)(number, a, b, c, d, e, f);
#if defined(__aarch64__)
    /* No tail call: libc's keeps its caller in a register, which a blocked thread does not show. */
    __asm__ volatile("");
#endif
    return result;
}
