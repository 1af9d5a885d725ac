/* How often a thread is sampled, which depends on how it sleeps. */
#pragma once

#include "../core/core.h"

/* One thread's. */
struct pace {
    /* Between two samples, on average. */
    u64 interval;
    /* For a thread that works in short bursts: their length, and the interval near that one which
     * spreads samples best over them. Both are 0 for any other. */
    u64 burst, spreading_interval;
    u64 samples;
    /* The time that they have stood for since the bursts were measured. */
    u64 time;
    /* How often it had slept by then, and by the time that `interval` was chosen. */
    u64 sleeps_at_measuring, sleeps_at_choice;
};

#pragma GCC visibility push(hidden)

void start_pace(struct pace *pace);
/* Counts one of the calling thread's samples, which stands for `time`. True if `interval` changes with it. */
bool advance_pace(struct pace *pace, u64 time);
bool is_slowed(const struct pace *pace);
/* Whether samples so far apart would keep hitting the same few parts of the thread's bursts. */
bool is_in_step(const struct pace *pace, u64 interval);

#pragma GCC visibility pop
