/* Keeps the sampling signal and its stack out of the program's sight and way. */
#include <errno.h>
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

bool is_cramped(const stack_t *stack) {
    return stack->ss_size < room_for_both;
}

/* Ours is installed whenever the program has none, or none that a sample fits on. */
static long swap_signal_stack(struct thread *thread, const stack_t *stack, stack_t *old) {
    stack_t *theirs = &thread->pretended_signal_stack;
    long result = UNFILTERED(sigaltstack, stack, old);
    if (result) return result;
    if (old && old->ss_sp == thread->signal_stack.ss_sp) {
        *old = *theirs;
        if (is_on_stack((u64)__builtin_frame_address(0), theirs)) old->ss_flags |= SS_ONSTACK;
    }
    if (!stack) return 0;
    KERNEL(sigaltstack, NULL, theirs);
    if (theirs->ss_flags & SS_DISABLE || theirs->ss_size < room_for_a_sample)
        KERNEL(sigaltstack, &thread->signal_stack, NULL);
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

/* The first cancellation installs glibc's handler in place of ours. A thread that cancels itself
 * must not go before ours is back, so it goes when its own type of cancellation returns. */
EXPORT int pthread_cancel(pthread_t thread) {
    int type;
    pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &type);
    int error = NEXT(pthread_cancel)(thread);
    if (control) take_signal(SAMPLE_SIGNAL);
    pthread_setcanceltype(type, NULL);
    return error;
}
