/* The clocks that interrupt a running thread, and what each interruption stands for. */
#pragma once

#include "../guard/guard.h"
#include "pace.h"

/* All times are nanoseconds of the thread's own CPU time. */
struct timer {
    bool is_running;
    int id;
    /* When the next sample is, when the timer expires if the thread keeps its core, and the last reading. */
    u64 due, expiry, read;
    /* As of that reading: the wall clock, the thread's context switches, and the readings since an exact one. */
    u64 wall, switches, estimates;
};

/* One thread's: the tick, and at most one of the two precise clocks. */
struct clocks {
    /* The timer on the kernel's tick; negative if there is none. */
    int tick;
    struct timer timer;
    /* The mapping that keeps the `perf_event` alive, or NULL. */
    void *event;
    struct pace pace;
    /* What each of the precise clock's samples stands for. */
    u64 interval;
    /* When the event first expires, and how long after it was set; the first is 0 once its signal has come. */
    u64 first_due, first_wait;
    /* The kernel's own accounts as of the last tick's signal. */
    u64 ticked_user, ticked_kernel;
    /* Also as of then, where the tick serves alone: all its time, and how often it had slept. */
    u64 used, sleeps;
    /* The tick's signals since it last slept. */
    u64 ticks_awake;
    /* Ticks in user code since the precise clock's last signal. */
    u32 ticks_of_silence;
    /* The CPU time that signals have accounted for, or that came before them. */
    u64 accounted_user, accounted_kernel;
    u64 random;
};

/* The CPU time that a signal stands for: the program's, and that of the guard around its system call. */
struct weight {
    u64 user, kernel, guard;
};

#pragma GCC visibility push(hidden)

/* timing.c */

u64 random_below(u64 *state, u64 limit);
void note_latency(u64 latency);
/* What to set a clock to, so that its signal comes after `wait`. */
u64 ahead_of_latency(u64 wait, u64 shortest);

/* timer.c. All but `stop_timer` are for the calling thread. */

void start_timer(struct timer *timer, u64 first_wait);
void stop_timer(struct timer *timer);
/* At its signal, these three in this order. The handler's `cost` is none of the program's time. */
struct weight weigh_timer_signal(struct clocks *clocks, u64 wall, const ucontext_t *context);
void set_timer(struct timer *timer);
void postpone_timer(struct timer *timer, u64 cost);
/* The tick has found the kernel at work for an instruction that makes no system call. */
void note_fault_time(u64 pc, u64 nanoseconds);

/* clocks.c */

/* One of SAMPLED_BY_*. */
u32 clock_of_user_code(const struct clocks *clocks);
/* These two are for the calling thread's clocks, once the signal is raised. */
struct weight weigh_tick(struct clocks *clocks);
struct weight weigh_event_signal(struct clocks *clocks, bool is_last);

/* These want the lock. */

/* For the calling thread. Whatever `clocks` held is forgotten, as after a fork. */
void start_clocks(struct clocks *clocks);
void stop_tick(struct clocks *clocks);
void stop_precise_clock(struct clocks *clocks);
/* In every thread. */
void stop_precise_clocks(void);
/* Another handler may have had their last signal. Each is renewed at the next tick, unless it signals first. */
void doubt_precise_clocks(void);
/* For a forked child, which has none of its parent's. */
void forget_precise_clocks(void);

#pragma GCC visibility pop
