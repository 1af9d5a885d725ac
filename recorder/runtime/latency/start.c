/* Sets the timing of calls up, if the command wants any. */
#include "latency.h"

#if defined(__x86_64__)

extern const char __ehdr_start[] __attribute__((visibility("hidden")));

void start_timing(void) {
    if (!control->timing_plan || !(timing_plan = (void *)shared_block(control->timing_plan))) return;
    first_return_thunk = (u64)return_thunks;
    timing_plan->first_thunk = return_thunks - __ehdr_start;
    detour_users[DETOUR_TIMED].entry = timed_entry;
    events.opened = place_detours;
}

#endif
