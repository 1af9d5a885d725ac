/* Most of a sample's cost is the interrupt and the signal, so only fewer samples cost much less.
 *
 * A thread that works in short bursts keeps the full rate: it has time to spare, and each burst gets
 * few samples. The choice rests on the past alone, and a sample weighs the interval before it, so no
 * share is biased. */
#include <sys/resource.h>

#include "pace.h"

enum {
    SAMPLES_FOR_A_CHOICE = 256,
    /* The least CPU time between two sleeps, on average, of a thread that computes steadily. */
    LONG_BURST_NANOSECONDS = 8000000,
};

void start_pace(struct pace *pace) {
    pace->interval = control->interval_nanoseconds;
    pace->samples = pace->sleeps = 0;
}

bool advance_pace(struct pace *pace) {
    if (!control->slow_interval_nanoseconds || process.paused) return false;
    if (++pace->samples < SAMPLES_FOR_A_CHOICE) return false;
    pace->samples = 0;
    struct rusage usage;
    if (KERNEL(getrusage, RUSAGE_THREAD, &usage)) return false;
    u64 before = pace->interval, sleeps = usage.ru_nvcsw - pace->sleeps;
    bool is_steady = sleeps * LONG_BURST_NANOSECONDS <= SAMPLES_FOR_A_CHOICE * before;
    pace->sleeps = usage.ru_nvcsw;
    pace->interval = is_steady ? control->slow_interval_nanoseconds : control->interval_nanoseconds;
    return pace->interval != before;
}

bool is_slowed(const struct pace *pace) {
    return pace->interval != control->interval_nanoseconds;
}
