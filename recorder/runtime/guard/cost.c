/* Keeps what the guard costs out of the times of the calls that it guards.
 *
 * A timer that expires while the guard blocks or unblocks its signal looks like one that expired in
 * the call, and for a cheap call that is most of the time. So each call runs up a debt of the guard's
 * cost, which the samples of such calls pay off. */
#include "../core/map.h"
#include "../core/median.h"
#include "parts.h"

enum { ACCOUNTS = 256, CALLS_FOR_A_MEASURING = 256 };

/* No thread-local storage is certain in the guard. Threads seldom share a line, and a race loses little. */
static struct account {
    _Alignas(64) u64 calls;
    u64 owed;
} accounts[ACCOUNTS];

/* The median of what one change of the signal mask has taken of late, in nanoseconds. */
static u64 cost_of_a_change;

/* The stack's depth and the first argument, often a descriptor, tell the cheap calls from the dear. */
static struct account *account_of(const struct guarded_call *call) {
    return &accounts[mix(mix(mix(0, call->position.sp), call->number), call->arguments[0]) % ACCOUNTS];
}

/* Measured amid the program's calls, since filters, caches and a busy sibling core all change it. */
static u64 block_and_measure(void) {
    u64 first = read_clock(CLOCK_MONOTONIC), began = read_clock(CLOCK_MONOTONIC);
    u64 mask = change_signal_mask(SIG_BLOCK, TIMER_SIGNAL_BIT);
    i64 cost = read_clock(CLOCK_MONOTONIC) - began - (began - first);
    cost_of_a_change = towards_median(cost_of_a_change, cost > 0 ? cost : 0, 8);
    return mask;
}

bool block_timer_signal(const struct guarded_call *call) {
    struct account *account = account_of(call);
    bool is_measured = ++account->calls % CALLS_FOR_A_MEASURING == 0;
    u64 mask = is_measured ? block_and_measure() : change_signal_mask(SIG_BLOCK, TIMER_SIGNAL_BIT);
    if (mask & TIMER_SIGNAL_BIT) return false;
    account->owed += 2 * cost_of_a_change;
    return true;
}

u64 take_guard_cost(const ucontext_t *context, u64 most) {
    if (!is_after_guarded_call(context)) return 0;
    struct account *account = account_of((const struct guarded_call *)SP_OF(context));
    u64 owed = __atomic_load_n(&account->owed, __ATOMIC_RELAXED), taken = owed < most ? owed : most;
    account->owed = owed - taken;
    return taken;
}
