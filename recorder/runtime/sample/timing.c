/* What all the clocks need: the time, chance, and how late this machine delivers a signal. */
#include <time.h>

#include "clocks.h"

u64 read_clock(int clock) {
    struct timespec now = {0, 0};
    KERNEL(clock_gettime, clock, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

u64 random_below(u64 *state, u64 limit) {
    *state = *state * 6364136223846793005ull + 1442695040888963407ull;
    return (*state >> 32) * limit >> 32;
}

/* Steps towards each signal's latency, and so settles at their median. */
void note_latency(u64 latency) {
    u64 usual = control->latency_nanoseconds, step = usual / 8 + 100;
    u64 nearer = latency > usual ? usual + step : usual > step ? usual - step : 0;
    if (nearer < control->interval_nanoseconds / 2) control->latency_nanoseconds = nearer;
}

u64 ahead_of_latency(u64 wait, u64 shortest) {
    u64 latency = control->latency_nanoseconds;
    return wait > latency + shortest ? wait - latency : shortest;
}
