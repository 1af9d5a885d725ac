/* The clock for what happens too often to ask the kernel. */
#pragma once

#include "core.h"

static inline u64 read_ticks(void) {
#if defined(__x86_64__)
    if (__builtin_expect(control->has_counter, true)) return __builtin_ia32_rdtsc();
#endif
    return read_clock(CLOCK_MONOTONIC);
}
