/* Stands in front of `sigaction` and `signal`: puts the relay in place of each handler that has
 * SA_ONSTACK, and tells the program of the handler that it set. */
#include <link.h>

#include "../sample/sample.h"
#include "interpose.h"

void relay_signal(int, siginfo_t *, void *) __attribute__((visibility("hidden")));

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

static struct kernel_action as_kernel_action(const struct sigaction *action) {
    return (struct kernel_action){action->sa_handler, action->sa_flags, NULL, action->sa_mask.__val[0]};
}

static void write_back(struct sigaction *to, const struct kernel_action *action) {
    to->sa_handler = action->handler;
    to->sa_flags = action->flags;
    to->sa_mask.__val[0] = action->mask;
}

EXPORT int sigaction(int signal, const struct sigaction *action, struct sigaction *old) {
    struct sigaction changed;
    struct kernel_action ours = {0};
    if (action) ours = as_kernel_action(action);
    struct kernel_action before = exchange_action(signal, action ? &ours : NULL);
    if (action) {
        copy_bytes(&changed, action, sizeof changed);
        write_back(&changed, &ours);
    }
    int result = NEXT(sigaction)(signal, action ? &changed : NULL, old);
    if (result || !old) return result;
    ours = as_kernel_action(old);
    reveal_action(&ours, &before);
    write_back(old, &ours);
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
