/* Keeps the sampling signal and its stack out of the program's sight and way. */
#include <errno.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "../sample/sample.h"
#include "interpose.h"

#ifndef AT_MINSIGSTKSZ
#define AT_MINSIGSTKSZ 51
#endif

/* From Linux 4.7. */
#define DISARMS_ITSELF (1u << 31)

enum {
    /* The kernel's signal frame with AVX-512, for kernels that are too old to say. */
    USUAL_FRAME_BYTES = 3584,
    /* Ours and one of the program's. */
    BYTES_FOR_TWO_HANDLERS = 24 << 10,
};

/* What a signal stack needs for a sample that interrupts a handler of the program's. */
static u64 room_for_both;

void measure_signal_frames(void) {
    int error = errno;
    u64 frame = getauxval(AT_MINSIGSTKSZ);
    errno = error;
    room_for_both = 2 * (frame < USUAL_FRAME_BYTES ? USUAL_FRAME_BYTES : frame) + BYTES_FOR_TWO_HANDLERS;
}

/* Ours stays installed, since the program may use or free its own while it expects no signal. Only
 * the kernel can disarm a stack for as long as a handler runs, so one that asks for that is its own. */
static long swap_signal_stack(struct thread *thread, const stack_t *stack, stack_t *old) {
    stack_t *theirs = &thread->pretended_signal_stack;
    bool is_in_use = !(theirs->ss_flags & DISARMS_ITSELF) && is_on_stack((u64)__builtin_frame_address(0), theirs);
    long result = stack && is_in_use ? -EPERM : UNFILTERED(sigaltstack, stack, old);
    if (result) return result;
    if (old && old->ss_sp == thread->signal_stack.ss_sp) {
        *old = *theirs;
        if (is_in_use) old->ss_flags |= SS_ONSTACK;
    }
    if (!stack) return 0;
    KERNEL(sigaltstack, NULL, theirs);
    if (!(theirs->ss_flags & DISARMS_ITSELF) || theirs->ss_size < room_for_both)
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
    if (control && take_signal(SAMPLE_SIGNAL)) {
        u64 mask = enter();
        doubt_precise_clocks();
        leave(mask);
    }
    pthread_setcanceltype(type, NULL);
    return error;
}
