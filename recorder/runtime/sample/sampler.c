/* Takes a sample when one of a thread's clocks signals it. */
#include <sys/prctl.h>
#include <time.h>
#include <ucontext.h>

#include "../latency/latency.h"
#include "sample.h"

/* A thread runs for at least this many times as long as its last sample took before the next. */
enum { RUNNING_FOR_SAMPLING = 4 };
/* More than a sample of a shallow stack takes. */
enum { USUAL_COST_NANOSECONDS = 50000 };

/* The lowest free slot, so that the others never take up memory. Negative if there is none. */
static int claim_slot(void) {
    for (u32 slot = 0; slot < MOST_SLOTS && slot_at(slot); slot++) {
        u32 *state = &control->slot_states[slot], free = SLOT_FREE;
        if (__atomic_load_n(state, __ATOMIC_RELAXED) == SLOT_FREE &&
            __atomic_compare_exchange_n(state, &free, SLOT_WRITING, false, __ATOMIC_ACQUIRE,
                                        __ATOMIC_RELAXED))
            return slot;
    }
    return -1;
}

/* Gives the slot that it took, or a negative number if there was none. */
static int take_sample(struct thread *thread, const ucontext_t *context, struct weight weight, u64 signal_return) {
    /* The lock comes first, or a crowd of threads that wait for it would hold every slot. */
    lock();
    refresh_modules();
    int slot = claim_slot();
    struct sample *sample = slot < 0 ? NULL : slot_at(slot);
    if (sample) sample->module_count = list_modules(sample->modules);
    unlock();
    if (!sample) {
        ADD(control->dropped_samples, 1);
        return slot;
    }
    sample->pid = process.pid;
    sample->tid = thread->tid;
    KERNEL(prctl, PR_GET_NAME, sample->thread_name);
    sample->moment = read_clock(CLOCK_MONOTONIC);
    sample->clock = clock_of_user_code(&thread->sampling->clocks);
    sample->is_slowed = is_slowed(&thread->sampling->clocks.pace);
    sample->user_nanoseconds = weight.user;
    sample->kernel_nanoseconds = weight.kernel;
    sample->recorder_nanoseconds = thread->sampling->overhead;
    thread->sampling->overhead = 0;
    sample->signal_return = signal_return;
    struct position at = position_of(context);
    sample->pc = at.pc, sample->sp = at.sp, sample->fp = at.fp, sample->lr = at.lr;
    watch_timed_call(sample);
    copy_stack(sample, thread, probe_end_of(context));
    __atomic_store_n(&control->slot_states[slot], SLOT_READY, __ATOMIC_RELEASE);
    if ((u32)slot == control->usual_slots / 8) ring_doorbell();
    return slot;
}

/* How many of the coming signals to pass over, so that a deep stack cannot make sampling a burden.
 * Their time goes to the sample after them. */
static u32 signals_to_skip(const struct thread *thread, u64 cost) {
    bool is_precise = clock_of_user_code(&thread->sampling->clocks) != SAMPLED_BY_TICK;
    u64 interval = is_precise ? thread->sampling->clocks.interval : control->tick_nanoseconds;
    u64 for_cost = cost * RUNNING_FOR_SAMPLING / interval;
    u64 for_rate = is_precise ? 0 : control->interval_nanoseconds / interval;
    return for_cost + (for_rate ? for_rate - 1 : 0);
}

/* And how many more at most, while the command lags. */
static u32 signals_to_skip_for_lag(int slot) {
    u64 eighths_taken = (u32)slot >= control->usual_slots ? 8 : 8 * slot / control->usual_slots;
    return eighths_taken < 4 ? 0 : 1 << (eighths_taken - 3);
}

static bool is_skipped(struct sampling *sampling) {
    if (sampling->skips) return sampling->skips--;
    bool lags = __atomic_load_n(&control->slot_states[control->usual_slots / 2], __ATOMIC_RELAXED) != SLOT_FREE;
    return lags && sampling->skips_for_lag && sampling->skips_for_lag--;
}

static bool is_signal_pending(void) {
    u64 pending = 0;
    KERNEL(rt_sigpending, &pending, sizeof pending);
    return pending & SAMPLE_SIGNAL_BIT;
}

/* The wall clock also runs while another thread has the core. So a handler that seems far slower
 * than those before it is believed only step by step. */
static u64 cost_since(u64 began, struct sampling *sampling) {
    u64 ended = read_clock(CLOCK_MONOTONIC), cost = ended > began ? ended - began : 0;
    u64 most = USUAL_COST_NANOSECONDS + 2 * sampling->recent_cost;
    if (cost > most) cost = most;
    sampling->recent_cost = cost > sampling->recent_cost ? cost : (cost + sampling->recent_cost) / 2;
    return cost;
}

/* Takes a sample of that weight, unless it is passed over. Gives what the handler has cost so far. */
static u64 sample_if_due(struct thread *thread, const ucontext_t *context, struct weight weight, u64 began,
                         bool was_renewed, u64 signal_return) {
    struct sampling *sampling = thread->sampling;
    if (process.paused || control->closed) weight = (struct weight){0};
    /* The kernel's time belongs to this very stack, so it is never passed on to a later one. */
    bool is_due = weight.user && !is_skipped(sampling);
    sampling->skipped += weight.user;
    weight.user = is_due ? sampling->skipped : 0;
    sampling->skipped -= weight.user;
    int slot = weight.user || weight.kernel ? take_sample(thread, context, weight, signal_return) : 0;

    u64 cost = cost_since(began, sampling);
    if (!process.paused) sampling->overhead += cost + weight.guard;
    if (is_due) {
        sampling->skips = signals_to_skip(thread, was_renewed ? 0 : cost);
        sampling->skips_for_lag = signals_to_skip_for_lag(slot);
    }
    return cost;
}

/* For the tick and the `perf_event`. They run on in this handler, and what they measure of it is none
 * of the program's time. */
static void on_clock(struct thread *thread, int code, const ucontext_t *context, u64 signal_return) {
    struct sampling *sampling = thread->sampling;
    u64 began = read_clock(CLOCK_MONOTONIC);
    u64 interval = sampling->clocks.interval;
    struct weight weight = code == SI_TIMER ? weigh_tick(&sampling->clocks)
                                            : weigh_event_signal(&sampling->clocks, code == POLL_HUP);
    if (sampling->clocks.timer.is_running) {
        if (weight.kernel && !follows_call(context)) note_fault_time(PC_OF(context), weight.kernel);
        return;
    }
    if (sampling->was_signalled_meanwhile) weight = (struct weight){0};
    if (code != SI_TIMER && weight.user) {
        weight.user -= sampling->last_cost < weight.user / 2 ? sampling->last_cost : weight.user / 2;
        sampling->last_cost = 0;
    }
    bool was_renewed = code == POLL_HUP || interval != sampling->clocks.interval;
    u64 cost = sample_if_due(thread, context, weight, began, was_renewed, signal_return);
    /* A clock that was just renewed has not run in this handler. */
    if (code != SI_TIMER && !was_renewed) sampling->last_cost = cost;
    sampling->was_signalled_meanwhile = is_signal_pending();
}

/* The interrupt before the handler cannot be timed. That of a sample lands anywhere, but a signal that
 * a sleep has made early comes at a set distance from the sleep, and would tilt the shares there.
 * A signal's latency is all that cost, unless the machine's timers are late, which the handler's shows. */
static u64 cost_of_delivery(u64 handlers_cost) {
    return control->latency_nanoseconds < 2 * handlers_cost ? control->latency_nanoseconds : 2 * handlers_cost;
}

static void on_timer(struct thread *thread, const ucontext_t *context, u64 signal_return) {
    struct sampling *sampling = thread->sampling;
    struct timer *timer = &sampling->clocks.timer;
    if (!timer->is_running || control->closed) return;
    u64 began = read_clock(CLOCK_MONOTONIC);
    struct weight weight = weigh_timer_signal(&sampling->clocks, began, context);
    u64 cost = sample_if_due(thread, context, weight, began, false, signal_return);
    /* Setting it is dear in a virtual machine. */
    u64 sampled = read_clock(CLOCK_MONOTONIC);
    set_timer(timer);
    u64 setting = read_clock(CLOCK_MONOTONIC) - sampled;
    if (setting > USUAL_COST_NANOSECONDS) setting = 0;
    bool is_early = !weight.user && !weight.kernel && !weight.guard;
    u64 delivery = is_early && !follows_call(context) ? cost_of_delivery(cost + setting) : 0;
    if (!process.paused) sampling->overhead += setting + delivery;
    postpone_timer(timer, cost + setting + delivery);
}

static void dispatch(int signal, siginfo_t *info, ucontext_t *context, u64 signal_return) {
    int code = info->si_code;
    if (code != SI_TIMER && code != POLL_IN && code != POLL_HUP) return pass_to_glibc(signal, info, context);
    if (!this_thread || is_at_lock) return;
    const ucontext_t *running = what_was_running(context, signal_return);
    if (signal == TIMER_SIGNAL) on_timer(this_thread, running, signal_return);
    else on_clock(this_thread, code, running, signal_return);
}

static void on_signal(int signal, siginfo_t *info, void *context) {
    static const u64 timer_signal = TIMER_SIGNAL_BIT;
    static const struct timespec at_once;
    u64 signal_return = (u64)__builtin_return_address(0);
    if (!is_reminder(info)) return dispatch(signal, info, context, signal_return);
    while (KERNEL(rt_sigtimedwait, &timer_signal, info, &at_once, sizeof(u64)) == TIMER_SIGNAL)
        dispatch(TIMER_SIGNAL, info, context, signal_return);
}

/* By the name that sanitizers leave alone, since they have not started yet. */
int __sigaction(int, const struct sigaction *, struct sigaction *);

/* libc's own way back from a handler, which unwinders and debuggers know. */
static struct kernel_action action_as_libc_makes_it(void) {
    struct kernel_action before = {0}, after = {0};
    struct sigaction same;
    kernel_sigaction(SIGURG, NULL, &before);
    __sigaction(SIGURG, NULL, &same);
    __sigaction(SIGURG, &same, NULL);
    kernel_sigaction(SIGURG, &before, &after);
    return after;
}

bool take_signal(int signal) {
    static struct kernel_action ours;
    if (!ours.handler) {
        ours = action_as_libc_makes_it();
        ours.handler = on_signal;
        ours.flags |= SA_SIGINFO | SA_RESTART | SA_ONSTACK;
        ours.mask = ~0ull;
        announce_signal_return((u64)ours.restorer);
    }
    struct kernel_action installed = {0};
    kernel_sigaction(signal, NULL, &installed);
    if (installed.handler == on_signal) return false;
    if (installed.flags & SA_SIGINFO) remember_glibcs_handler(signal, installed.handler);
    kernel_sigaction(signal, &ours, NULL);
    return true;
}

void start_sampling(struct thread *thread) {
    struct sampling *sampling = thread->sampling;
    sampling->skips = sampling->skips_for_lag = sampling->skipped = sampling->overhead = 0;
    sampling->last_cost = sampling->recent_cost = 0;
    sampling->was_signalled_meanwhile = false;
    start_clocks(&thread->sampling->clocks);
}
