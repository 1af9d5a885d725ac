/* Samples on-CPU time: a clock signals a running thread, which copies its own stack. */
#pragma once

#include "clocks.h"

/* One thread's. */
struct sampling {
    struct clocks clocks;
    /* How many signals to pass over, and the time of those that were. */
    u64 skips, skips_for_lag, skipped;
    /* What the handler took since the last sample, and at the precise clock's last signal. */
    u64 overhead, last_cost;
    /* What it has taken of late, at most. */
    u64 recent_cost;
    /* Whether the next signal was raised while the handler ran. */
    bool was_signalled_meanwhile;
};

#pragma GCC visibility push(hidden)

/* sampler.c */

/* SAMPLE_SIGNAL or TIMER_SIGNAL. What is not from a clock goes on to glibc. False if it was ours already. */
bool take_signal(int signal);
void start_sampling(struct thread *thread);

/* clocks.c. It wants the lock. */

/* Deletes a thread's sampling timer, an ended thread's if it can. False if there is none. */
bool give_up_a_timer(void);

/* context.c */

/* The context whose code a clock's signal has timed, which is not always the one that it interrupted. */
const ucontext_t *what_was_running(const ucontext_t *context, u64 signal_return);
/* Whether the thread has just come back from a system call. */
bool follows_call(const ucontext_t *context);
/* The register in which a prologue's stack probe has its end; 0 where none does. */
u64 probe_end_of(const ucontext_t *context);

/* stack.c */

/* Fills in a sample that has its registers. It may take the lock. */
void copy_stack(struct sample *sample, const struct thread *thread, u64 probe_end);

#pragma GCC visibility pop
