/* The clock for what happens too often to ask the kernel. */
#pragma once

#include <time.h>

#include "core.h"

static inline u64 read_ticks(void) {
#if defined(__x86_64__)
    if (__builtin_expect(control->has_counter, true)) return __builtin_ia32_rdtsc();
#endif
    struct timespec now = {0, 0};
    KERNEL(clock_gettime, CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}
