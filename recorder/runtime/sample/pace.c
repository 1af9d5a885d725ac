/* Most of a sample's cost is the interrupt and the signal, so only fewer samples cost much less.
 *
 * A thread that works in short bursts keeps the full rate: it has time to spare, and each burst gets
 * few samples. Its bursts are often alike, as in a control loop, so its interval is fitted to land in
 * every part of them in turn. Each choice rests on the past alone, and a sample weighs the interval
 * before it, so no share is biased. */
#include <sys/resource.h>

#include "pace.h"

enum {
    SAMPLES_FOR_MEASURING = 32,
    SAMPLES_FOR_A_CHOICE = 256,
    /* The least CPU time between two sleeps, on average, of a thread that computes steadily. */
    LONG_BURST_NANOSECONDS = 8000000,
    /* Outside this many sleeps in a measuring, a burst is long enough or too short to aim at. */
    FEWEST_SLEEPS = 8,
    MOST_SLEEPS = 256,
    /* The intervals to choose from, in thousandths of the average. None is a round number. */
    SHORTEST_FIT = 809,
    LONGEST_FIT = 1200,
    FIT_STEP = 23,
    /* Samples that repeat their places in a burst only after more than this many cover it well enough. */
    LONGEST_CYCLE = 12,
};

void start_pace(struct pace *pace) {
    pace->interval = control->interval_nanoseconds;
    pace->burst = pace->spreading_interval = pace->samples = pace->time = 0;
    pace->sleeps_at_measuring = pace->sleeps_at_choice = 0;
}

/* High if samples so far apart nearly repeat their places in a burst after a short cycle. This is the
 * Erdős–Turán bound on their discrepancy, but for a factor. */
static u64 unevenness(u64 interval, u64 burst) {
    u64 sum = 0;
    for (u64 cycle = 1; cycle <= LONGEST_CYCLE; cycle++) {
        u64 ahead = cycle * interval % burst, miss = 2 * ahead < burst ? ahead : burst - ahead;
        sum += 16 * burst / (cycle * miss + 1);
    }
    return sum;
}

static u64 spreading_interval(u64 average, u64 burst) {
    u64 best = 0, least = UINT64_MAX;
    for (u64 fit = SHORTEST_FIT; fit <= LONGEST_FIT; fit += FIT_STEP) {
        u64 interval = average * fit / 1000, its = unevenness(interval, burst);
        if (its < least) best = interval, least = its;
    }
    return best;
}

static void measure_bursts(struct pace *pace, u64 all_sleeps) {
    u64 sleeps = all_sleeps - pace->sleeps_at_measuring;
    pace->burst = FEWEST_SLEEPS <= sleeps && sleeps <= MOST_SLEEPS ? pace->time / sleeps : 0;
    pace->spreading_interval = pace->burst ? spreading_interval(pace->interval, pace->burst) : 0;
    pace->sleeps_at_measuring = all_sleeps;
    pace->time = 0;
}

static void choose_interval(struct pace *pace, u64 all_sleeps) {
    u64 sleeps = all_sleeps - pace->sleeps_at_choice;
    bool is_steady = sleeps * LONG_BURST_NANOSECONDS <= SAMPLES_FOR_A_CHOICE * pace->interval;
    pace->interval = is_steady ? control->slow_interval_nanoseconds : control->interval_nanoseconds;
    pace->sleeps_at_choice = all_sleeps;
}

bool advance_pace(struct pace *pace, u64 time) {
    if (process.paused) return false;
    pace->time += time;
    struct rusage usage;
    if (++pace->samples % SAMPLES_FOR_MEASURING || KERNEL(getrusage, RUSAGE_THREAD, &usage)) return false;
    u64 before = pace->interval;
    if (control->slow_interval_nanoseconds && pace->samples % SAMPLES_FOR_A_CHOICE == 0)
        choose_interval(pace, usage.ru_nvcsw);
    measure_bursts(pace, usage.ru_nvcsw);
    return pace->interval != before;
}

bool is_slowed(const struct pace *pace) {
    return pace->interval != control->interval_nanoseconds;
}

bool is_in_step(const struct pace *pace, u64 interval) {
    return pace->burst && unevenness(interval, pace->burst) > 2 * unevenness(pace->spreading_interval, pace->burst);
}
