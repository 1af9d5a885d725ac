/* Reads from a signal's context what the thread was doing when its clock expired. */
#include "sample.h"

/* If the thread is at the first instruction of a signal handler, what that has interrupted. Else NULL. */
static const ucontext_t *beneath_handler(const ucontext_t *context, u64 signal_return) {
#if defined(__x86_64__)
    const greg_t *registers = context->uc_mcontext.gregs;
    u64 signal = registers[REG_RDI], beneath = registers[REG_RSP] + 8;
    bool may_be_start = (u64)registers[REG_RDX] == beneath && !registers[REG_RAX];
    (void)signal_return;
#else
    u64 signal = context->uc_mcontext.regs[0], beneath = context->uc_mcontext.sp + sizeof(siginfo_t);
    bool may_be_start = context->uc_mcontext.regs[30] == signal_return;
#endif
    struct kernel_action action = {0};
    if (!may_be_start || signal >= _NSIG || kernel_sigaction(signal, NULL, &action)) return NULL;
    return (u64)action.handler == (u64)PC_OF(context) ? (const ucontext_t *)beneath : NULL;
}

/* Where two signals are pending, the kernel sets up one handler on top of the other. */
const ucontext_t *what_was_running(const ucontext_t *context, u64 signal_return) {
    for (const ucontext_t *beneath;; context = beneath)
        if (!(beneath = beneath_handler(context, signal_return)) && !(beneath = released_from(context)))
            return context;
}

bool follows_call(const ucontext_t *context) {
    if (is_after_guarded_call(context)) return true;
#if defined(__x86_64__)
    /* The instruction leaves its end there. */
    return context->uc_mcontext.gregs[REG_RCX] == PC_OF(context);
#else
    return false;
#endif
}

u64 probe_end_of(const ucontext_t *context) {
#if defined(__x86_64__)
    return context->uc_mcontext.gregs[REG_R11];
#else
    (void)context;
    return 0;
#endif
}
