/* Four steps of one millisecond each, kept in time by watching the clock. It never sleeps. Right: a quarter each. */
#include <time.h>
#include "spin.h"

static long millisecond(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
#define STEP(name, turn) NOINLINE void name(void) { while (millisecond() % 4 == turn) SPIN(5000); }
STEP(north, 0)
STEP(east, 1)
STEP(south, 2)
STEP(west, 3)
int main(void) {
    for (long end = millisecond() + 1200; millisecond() < end;) north(), east(), south(), west();
    return 0;
}
