/* Runs the program's signal handlers on the stacks that they would have had without us.
 *
 * A sample needs a signal stack, so each thread has ours. The kernel then also puts there every
 * handler with SA_ONSTACK. So those are reached through `relay_signal`, with all signals blocked.
 * It moves the kernel's frame to where it belongs, and sets the mask that was asked for. */
#include <ucontext.h>

#include "../sample/sample.h"
#include "interpose.h"

struct kernel_action relayed[_NSIG];

#if defined(__x86_64__)
/* What lies before the context in a frame, and what the kernel spares below the stack pointer. */
enum { BYTES_BEFORE_CONTEXT = 8, RED_ZONE_BYTES = 128 };

static u64 interrupted_sp(const ucontext_t *context) {
    return context->uc_mcontext.gregs[REG_RSP];
}

static void shift_pointers(ucontext_t *context, i64 shift) {
    if (context->uc_mcontext.fpregs)
        context->uc_mcontext.fpregs = (void *)((char *)context->uc_mcontext.fpregs + shift);
}
#else
enum { BYTES_BEFORE_CONTEXT = sizeof(siginfo_t), RED_ZONE_BYTES = 0, EXTRA_RECORD = 0x45585401 };

static u64 interrupted_sp(const ucontext_t *context) {
    return context->uc_mcontext.sp;
}

/* Large vector registers lie after the context, and one of its records points to them. */
static void shift_pointers(ucontext_t *context, i64 shift) {
    struct __attribute__((may_alias)) record {
        u32 magic, bytes;
        u64 address;
    } *record = (struct record *)context->uc_mcontext.__reserved;
    while (record->magic && record->magic != EXTRA_RECORD) record = (void *)((char *)record + record->bytes);
    if (record->magic) record->address += shift;
}
#endif

/* Where a frame of `bytes` would end. 0 if the program's signal stack is too small even for that. */
static u64 rightful_top(const stack_t *theirs, u64 sp, u64 bytes) {
    if (theirs->ss_flags & SS_DISABLE) return sp - RED_ZONE_BYTES;
    u64 top = is_on_stack(sp, theirs) ? sp - RED_ZONE_BYTES : (u64)theirs->ss_sp + theirs->ss_size;
    return (top & -64ull) >= (u64)theirs->ss_sp + bytes ? top : 0;
}

/* Called by the relay. Gives how far the frame has moved. */
i64 move_signal_frame(int signal, ucontext_t *context) {
    (void)signal;
    const struct thread *thread = this_thread;
    u64 start = (u64)context - BYTES_BEFORE_CONTEXT, sp = interrupted_sp(context);
    if (!thread || !is_on_stack(start, &thread->signal_stack) || is_on_stack(sp, &thread->signal_stack))
        return 0;
    u64 end = (u64)thread->signal_stack.ss_sp + thread->signal_stack.ss_size;
    u64 top = rightful_top(&thread->pretended_signal_stack, sp, end - start);
    if (!top) return 0;
    /* The saved vector registers keep their alignment. */
    i64 shift = (top - end) & -64ull;
    shift_pointers(context, shift);
    copy_bytes((char *)start + shift, (char *)start, end - start);
    return shift;
}

/* Called by the relay, with no context unless the kernel called that. Gives the program's handler. */
void *begin_handler(int signal, const ucontext_t *context) {
    const struct kernel_action *action = &relayed[signal];
    void *handler = action->handler;
    if (!context) return handler;
    u64 mask = *(const u64 *)&context->uc_sigmask | action->mask;
    if (!(action->flags & SA_NODEFER)) mask |= 1ull << (signal - 1);
    change_signal_mask(SIG_SETMASK, mask);
    release_timer_signal(context);
    return handler;
}
