/* Keeps signal handlers working while a guarded call has the timer's signal blocked.
 *
 * A handler of the program's must be sampled like any other code. glibc's own two must get their
 * signals, and see the thread where it would be without the guard. */
#include "parts.h"

typedef void handler(int, siginfo_t *, void *);

/* Set in `handlers` for one that did not ask for SA_SIGINFO. */
#define WANTS_NO_INFO (1ull << 63)
#define REMINDER 0x67707266

static u64 handlers[_NSIG];
/* Its address in a register marks the one call that it is given to. */
static const u64 released_mask = TIMER_SIGNAL_BIT;

/* glibc's handler has let a cancellation pass, in this thread and in any. The guard reads both. */
THREAD_LOCAL bool cancellation_waits;
bool any_cancellation_waits;

void remember_glibcs_handler(int signal, void *glibcs) {
    handlers[signal] = (u64)glibcs;
}

void release_timer_signal(const ucontext_t *interrupted) {
    bool was_held = guards.are_whole && *(const u64 *)&interrupted->uc_sigmask & TIMER_SIGNAL_BIT;
    if (was_held && !(change_signal_mask(SIG_BLOCK, 0) & SAMPLE_SIGNAL_BIT))
        UNFILTERED(rt_sigprocmask, SIG_UNBLOCK, &released_mask, NULL, sizeof(u64), interrupted, ~(u64)interrupted);
}

const ucontext_t *released_from(const ucontext_t *context) {
#if defined(__x86_64__)
    const greg_t *registers = context->uc_mcontext.gregs;
    u64 mask = registers[REG_RSI], interrupted = registers[REG_R8], check = registers[REG_R9];
#else
    u64 mask = context->uc_mcontext.regs[1], interrupted = context->uc_mcontext.regs[4];
    u64 check = context->uc_mcontext.regs[5];
#endif
    return mask == (u64)&released_mask && check == ~interrupted ? (const ucontext_t *)interrupted : NULL;
}

/* What the kernel calls in place of each handler. It ends in a tail call, and so leaves no frame. */
static void begin_programs_handler(int signal, siginfo_t *info, void *context) {
    release_timer_signal(context);
    ((handler *)(__atomic_load_n(&handlers[signal], __ATOMIC_RELAXED) & ~WANTS_NO_INFO))(signal, info, context);
}

long change_action(struct guarded_call *call) {
    int signal = call->arguments[0];
    struct kernel_action *action = (void *)call->arguments[1], *old = (void *)call->arguments[2], copy;
    if (signal < 1 || signal >= _NSIG || call->arguments[3] != sizeof(u64)) return make_call(call);
    u64 before = handlers[signal];
    bool is_glibcs = signal == SAMPLE_SIGNAL || signal == TIMER_SIGNAL;
    if (is_readable((u64)action) && is_readable((u64)&action->mask)) {
        copy_bytes(&copy, action, sizeof copy);
        if (copy.handler != SIG_DFL && copy.handler != SIG_IGN && !is_in_parents_memory()) {
            handlers[signal] = (u64)copy.handler | (copy.flags & SA_SIGINFO ? 0 : WANTS_NO_INFO);
            copy.handler = begin_programs_handler;
            copy.flags |= SA_SIGINFO;
        }
        action = is_glibcs ? NULL : &copy;
    }
    long result = UNFILTERED(rt_sigaction, signal, action, old, sizeof(u64));
    if (result || !old) return result;
    bool was_reset = old->handler == SIG_DFL && old->flags & SA_RESETHAND;
    if (is_glibcs || old->handler == begin_programs_handler) old->handler = (void *)(before & ~WANTS_NO_INFO);
    else if (!was_reset) return 0;
    if (before & WANTS_NO_INFO) old->flags &= ~SA_SIGINFO;
    return 0;
}

/* `setuid` waits for every thread to take this signal, which one in a guarded call has blocked. */
long send_timer_signal(struct guarded_call *call) {
    static const siginfo_t reminder = {.si_signo = SAMPLE_SIGNAL, .si_code = SI_QUEUE, .si_value.sival_int = REMINDER};
    long result = make_call(call);
    if (!result) KERNEL(rt_tgsigqueueinfo, call->arguments[0], call->arguments[1], SAMPLE_SIGNAL, &reminder);
    return result;
}

bool is_reminder(const siginfo_t *info) {
    return info->si_code == SI_QUEUE && info->si_value.sival_int == REMINDER;
}

static void set_position(ucontext_t *context, struct position position) {
    PC_OF(context) = position.pc;
    SP_OF(context) = position.sp;
#if defined(__aarch64__)
    context->uc_mcontext.regs[30] = position.lr;
#endif
}

void pass_to_glibc(int signal, siginfo_t *info, ucontext_t *context) {
    handler *glibcs = (handler *)(handlers[signal] & ~WANTS_NO_INFO);
    struct position real = {.pc = PC_OF(context), .sp = SP_OF(context)};
    if (!glibcs) return;
    if (signal == TIMER_SIGNAL) return glibcs(signal, info, context);
#if defined(__aarch64__)
    real.lr = context->uc_mcontext.regs[30];
#endif
    /* It gets the mask that it would have had, and a context that it can unwind from. */
    change_signal_mask(SIG_SETMASK, *(const u64 *)&context->uc_sigmask | SAMPLE_SIGNAL_BIT);
    set_position(context, position_of(context));
    glibcs(signal, info, context);
    if (guards.have_started) any_cancellation_waits = cancellation_waits = true;
    if ((u64)guards.call <= real.pc && real.pc <= (u64)guards.instruction) real.pc = (u64)guards.call;
    set_position(context, real);
}

/* Called by the guard. From 2.41 on, glibc cancels a thread only if the signal finds it at its one
 * cancellable instruction. So it is asked again, as if the thread were there. */
#if defined(__x86_64__)
__attribute__((force_align_arg_pointer))
#endif
void offer_cancellation(const struct guarded_call *call) {
    siginfo_t info;
    ucontext_t context;
    cancellation_waits = false;
    info.si_signo = SAMPLE_SIGNAL, info.si_code = SI_TKILL, info.si_pid = KERNEL(getpid);
    PC_OF(&context) = call->position.pc - 1;
    ((handler *)(handlers[SAMPLE_SIGNAL] & ~WANTS_NO_INFO))(SAMPLE_SIGNAL, &info, &context);
}
