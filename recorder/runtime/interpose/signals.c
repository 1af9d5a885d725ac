/* Keeps the sampling signal and its stack out of the program's sight and way. */
#include <errno.h>
#include <stdarg.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "../sample/sample.h"
#include "interpose.h"

#ifndef AT_MINSIGSTKSZ
#define AT_MINSIGSTKSZ 51
#endif

enum {
    /* The kernel's signal frame with AVX-512, for kernels that are too old to say. */
    USUAL_FRAME_BYTES = 3584,
    OUR_HANDLER_BYTES = 2560,
    THEIR_HANDLER_BYTES = 22 << 10,
};

/* What a signal stack needs for a sample, and for one that interrupts a handler of the program's. */
static u64 room_for_a_sample, room_for_both;

void measure_signal_frames(void) {
    int error = errno;
    u64 frame = getauxval(AT_MINSIGSTKSZ);
    errno = error;
    if (frame < USUAL_FRAME_BYTES) frame = USUAL_FRAME_BYTES;
    room_for_a_sample = frame + OUR_HANDLER_BYTES;
    room_for_both = room_for_a_sample + frame + THEIR_HANDLER_BYTES;
}

/* Whether the program has set up a signal stack on which its handlers must not be sampled. */
static bool has_cramped_stack;

static u64 handler_mask(u64 mask, u64 flags) {
    return has_cramped_stack && flags & SA_ONSTACK ? mask | SAMPLE_SIGNAL_BIT
                                                   : mask & ~SAMPLE_SIGNAL_BIT;
}

static void shield_cramped_handlers(void) {
    has_cramped_stack = true;
    for (int signal = 1; signal < _NSIG; signal++) {
        struct kernel_action action;
        if (kernel_sigaction(signal, NULL, &action) || !(action.flags & SA_ONSTACK)) continue;
        action.mask |= SAMPLE_SIGNAL_BIT;
        kernel_sigaction(signal, &action, NULL);
    }
}

EXPORT int sigaction(int signal, const struct sigaction *action, struct sigaction *old) {
    struct sigaction changed;
    if (action) {
        for (size_t i = 0; i < sizeof changed; i++) ((char *)&changed)[i] = ((char *)action)[i];
        changed.sa_mask.__val[0] = handler_mask(action->sa_mask.__val[0], action->sa_flags);
    }
    int result = NEXT(sigaction)(signal, action ? &changed : NULL, old);
    if (!result && old) old->sa_mask.__val[0] &= ~SAMPLE_SIGNAL_BIT;
    return result;
}

/* Ours is installed whenever the program has none, or none that a sample fits on. */
static long swap_signal_stack(struct thread *thread, const stack_t *stack, stack_t *old) {
    long result = KERNEL(sigaltstack, stack, old);
    if (result) return result;
    if (old && old->ss_sp == thread->signal_stack.ss_sp) *old = thread->pretended_signal_stack;
    if (!stack) return 0;
    stack_t *theirs = &thread->pretended_signal_stack;
    KERNEL(sigaltstack, NULL, theirs);
    if (theirs->ss_flags & SS_DISABLE || theirs->ss_size < room_for_a_sample)
        KERNEL(sigaltstack, &thread->signal_stack, NULL);
    else if (theirs->ss_size < room_for_both && !has_cramped_stack)
        shield_cramped_handlers();
    return 0;
}

EXPORT int sigaltstack(const stack_t *stack, stack_t *old) {
    if (!this_thread) return NEXT(sigaltstack)(stack, old);
    u64 mask = change_signal_mask(SIG_SETMASK, ~0ull);
    long result = swap_signal_stack(this_thread, stack, old);
    change_signal_mask(SIG_SETMASK, mask);
    if (result) errno = -result;
    return result ? -1 : 0;
}

/* Programs that go round glibc to reach every signal would block ours, or make it fatal. */
EXPORT long syscall(long number, ...) {
    va_list list;
    va_start(list, number);
    long a = va_arg(list, long), b = va_arg(list, long), c = va_arg(list, long);
    long d = va_arg(list, long), e = va_arg(list, long), f = va_arg(list, long);
    va_end(list);
    if (control && number == SYS_rt_sigaction && (int)a == SAMPLE_SIGNAL) b = 0;
    if (control && number == SYS_rt_sigprocmask && is_readable(b)) {
        u64 mask = *(const u64 *)b & ~SAMPLE_SIGNAL_BIT;
        return NEXT(syscall)(number, a, &mask, c, d);
    }
    long result = NEXT(syscall)(number, a, b, c, d, e, f);
#if defined(__aarch64__)
    /* No tail call: libc's keeps its caller in a register, which a blocked thread does not show. */
    __asm__ volatile("");
#endif
    return result;
}

/* The first cancellation installs glibc's handler in place of ours. A thread that cancels itself
 * must not go before ours is back, so it goes when its own type of cancellation returns. */
EXPORT int pthread_cancel(pthread_t thread) {
    int type;
    pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &type);
    int error = NEXT(pthread_cancel)(thread);
    if (control) take_sample_signal();
    pthread_setcanceltype(type, NULL);
    return error;
}
