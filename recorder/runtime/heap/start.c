/* Sets the recording of the heap up, and ends it. */
#include "heap.h"

/* These files are linked after start.c, so the rest of the recorder has started. */
__attribute__((constructor)) static void start_heap(void) {
    if (!control || !start_keeping_blocks()) return;
    watch_mappings();
    watch_linked_allocators();
    is_recording_heap = true;
}

__attribute__((destructor)) static void end_heap(void) {
    if (is_recording_heap && !control->closed) note_resident_peak();
}
