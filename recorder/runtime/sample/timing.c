/* What all the clocks need: chance, and how late this machine delivers a signal. */
#include "../core/median.h"
#include "clocks.h"

u64 random_below(u64 *state, u64 limit) {
    *state = *state * 6364136223846793005ull + 1442695040888963407ull;
    return (*state >> 32) * limit >> 32;
}

void note_latency(u64 latency) {
    u64 nearer = towards_median(control->latency_nanoseconds, latency, 100);
    if (nearer < control->interval_nanoseconds / 2) control->latency_nanoseconds = nearer;
}

u64 ahead_of_latency(u64 wait, u64 shortest) {
    u64 latency = control->latency_nanoseconds;
    return wait > latency + shortest ? wait - latency : shortest;
}
