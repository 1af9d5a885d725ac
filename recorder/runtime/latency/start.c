/* Sets the timing of calls up, if the command wants any. */
#include "latency.h"

#if defined(__x86_64__)

/* A thunk takes no stack, so the rule of its call site holds for it. */
static u64 behind_thunk(u64 address) {
    u64 thunk = (address - first_return_thunk) / RETURN_THUNK_BYTES;
    return thunk < MOST_RETURN_THUNKS ? return_addresses[thunk] : address;
}

void start_timing(void) {
    if (!control->timing_plan || !(timing_plan = (void *)shared_block(control->timing_plan))) return;
    first_return_thunk = (u64)return_thunks;
    timing_plan->first_thunk = return_thunks - __ehdr_start;
    detour_users[DETOUR_TIMED].entry = timed_entry;
    events.true_return_address = behind_thunk;
    events.opened = place_detours;
}

#endif
