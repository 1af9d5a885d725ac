/* How often a thread is sampled: less often, once it has computed for long without sleeping. */
#pragma once

#include "../core/core.h"

/* One thread's. */
struct pace {
    /* Between two samples, on average. */
    u64 interval;
    /* The samples since it was last chosen, and how often the thread had slept by then. */
    u64 samples, sleeps;
};

#pragma GCC visibility push(hidden)

void start_pace(struct pace *pace);
/* Counts one of the calling thread's samples. True if the interval changes with it. */
bool advance_pace(struct pace *pace);
bool is_slowed(const struct pace *pace);

#pragma GCC visibility pop
