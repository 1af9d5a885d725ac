/* Runs the program's signal handlers on the stacks that they would have had without us.
 *
 * A sample needs a signal stack, so a thread that has none gets ours. The kernel then also puts there
 * every handler with SA_ONSTACK. So those are reached through `relay_signal`, with all signals
 * blocked. It moves the kernel's frame to where it belongs, and sets the mask that was asked for. */
#include <link.h>
#include <ucontext.h>

#include "../sample/sample.h"
#include "interpose.h"

void relay_signal(int, siginfo_t *, void *) __attribute__((visibility("hidden")));

/* As the program gave them, for the signals that lead to the relay. */
static struct kernel_action relayed[_NSIG];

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
    if (is_on_stack((u64)context, &context->uc_stack) && is_cramped(&context->uc_stack))
        mask |= CLOCK_SIGNAL_BITS;
    change_signal_mask(SIG_SETMASK, mask);
    release_timer_signal(context);
    return handler;
}

struct question {
    const void *handler;
    bool is_gos;
};

/* Go asks the kernel itself for the signal stack, takes ours for its own and insists on it. Every
 * file that has both Go and libc exports this function. */
static void ask_whether_gos(void *argument) {
    static struct question last;
    struct question *question = argument;
    if (question->handler != last.handler) {
        refresh_modules();
        const struct link_map *map = library_at((u64)question->handler);
        const char *name = map ? dynamic_table(map, DT_STRTAB) : NULL;
        const char *end = name ? name + dynamic_value(map, DT_STRSZ) : NULL;
        while (name < end && !is_same_text(name, "_cgo_topofstack")) name += text_length(name) + 1;
        last = (struct question){question->handler, name < end};
    }
    question->is_gos = last.is_gos;
}

static bool wants_relay(const struct kernel_action *action) {
    struct question question = {action->handler, false};
    if (!control || !(action->flags & SA_ONSTACK) || action->handler == SIG_DFL ||
        action->handler == SIG_IGN || action->handler == relay_signal)
        return false;
    run_locked(ask_whether_gos, &question);
    return !question.is_gos;
}

struct kernel_action exchange_action(int signal, struct kernel_action *action) {
    if (signal < 1 || signal >= _NSIG) return relayed[0];
    struct kernel_action before = relayed[signal];
    if (action) action->mask &= ~CLOCK_SIGNAL_BITS;
    if (action && wants_relay(action)) {
        relayed[signal] = *action;
        action->handler = relay_signal;
        action->flags |= SA_SIGINFO;
        action->mask = ~0ull;
    }
    return before;
}

void reveal_action(struct kernel_action *old, const struct kernel_action *before) {
    /* The kernel leaves the flags and the mask as they are when it resets a handler. */
    bool was_reset = old->handler == SIG_DFL && old->flags & before->flags & SA_RESETHAND &&
                     old->mask & SAMPLE_SIGNAL_BIT;
    if (old->handler != relay_signal && !was_reset) return;
    if (!was_reset) old->handler = before->handler;
    if (!(before->flags & SA_SIGINFO)) old->flags &= ~SA_SIGINFO;
    old->mask &= before->mask;
}

EXPORT int sigaction(int signal, const struct sigaction *action, struct sigaction *old) {
    struct sigaction changed;
    struct kernel_action ours = {0};
    if (action) ours = (struct kernel_action){action->sa_handler, action->sa_flags, NULL, action->sa_mask.__val[0]};
    struct kernel_action before = exchange_action(signal, action ? &ours : NULL);
    if (action) {
        copy_bytes(&changed, action, sizeof changed);
        changed.sa_handler = ours.handler, changed.sa_flags = ours.flags, changed.sa_mask.__val[0] = ours.mask;
    }
    int result = NEXT(sigaction)(signal, action ? &changed : NULL, old);
    if (result || !old) return result;
    ours = (struct kernel_action){old->sa_handler, old->sa_flags, NULL, old->sa_mask.__val[0]};
    reveal_action(&ours, &before);
    old->sa_handler = ours.handler, old->sa_flags = ours.flags, old->sa_mask.__val[0] = ours.mask;
    return 0;
}

/* These give the old handler too. The second is `signal` in strict ISO C. */
#define DEFINE_SIGNAL(name)                                                 \
    EXPORT sighandler_t name(int number, sighandler_t handler) {            \
        void *old = NEXT(name)(number, handler);                            \
        return old == relay_signal ? relayed[number].handler : old;         \
    }

DEFINE_SIGNAL(signal)
DEFINE_SIGNAL(__sysv_signal)
