/* The two clocks that interrupt a running thread, and what each interruption stands for. */
#pragma once

#include "../core/core.h"

/* glibc keeps this signal to cancel threads with. So `sigfillset` leaves it out, and the program
 * can neither block it, reset it nor wait for it. */
enum { SAMPLE_SIGNAL = 32 };
#define SAMPLE_SIGNAL_BIT (1ull << (SAMPLE_SIGNAL - 1))

/* One thread's. All times are nanoseconds of its own CPU time. */
struct clocks {
    /* The timer on the kernel's tick; negative if there is none. */
    int timer;
    /* The mapping that keeps the precise clock alive; NULL if the tick serves alone. */
    void *precise;
    /* What each of its signals stands for. */
    u64 interval;
    /* When it first expires, and how long after it was set; the first is 0 once its signal has come. */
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

/* The CPU time that a signal stands for. Both are 0 if it stands for none. */
struct weight {
    u64 user, kernel;
};

#pragma GCC visibility push(hidden)

/* 0 if a sandbox refuses to tell. Reading a thread's exact CPU time lets the scheduler take its
 * core early, which on a busy machine costs it its caches. So most samples do without. */
u64 read_clock(int clock);
/* These two are for the calling thread's clocks, once the signal is raised. */
struct weight weigh_tick(struct clocks *clocks);
struct weight weigh_precise_signal(struct clocks *clocks, bool is_last);

/* These want the lock. */

/* For the calling thread. Whatever `clocks` held is forgotten, as after a fork. */
void start_clocks(struct clocks *clocks);
void stop_tick(struct clocks *clocks);
void stop_precise_clock(struct clocks *clocks);
/* For a forked child, which has none of its parent's. */
void forget_precise_clocks(void);

#pragma GCC visibility pop
