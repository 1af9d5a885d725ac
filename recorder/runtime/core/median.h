/* A running median that keeps no history. */
#pragma once

#include "../layout.h"

/* Steps towards each value that it sees, by at least `least_step`, and so settles where half are less. */
static inline u64 towards_median(u64 usual, u64 seen, u64 least_step) {
    u64 step = usual / 8 + least_step;
    return seen > usual ? usual + step : usual > step ? usual - step : 0;
}
