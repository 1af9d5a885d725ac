/* Asks the kernel for the process's peak resident memory. `getrusage` would not do: its figure
 * starts at that of the process which started this one. */
#include <fcntl.h>

#include "heap.h"

void read_resident_peak(void *ledger) {
    static char status[4096];
    look_for_unseen_filter();
    long file = KERNEL(openat, AT_FDCWD, "/proc/self/status", O_RDONLY | O_CLOEXEC);
    if (failed(file)) return;
    long length = KERNEL(read, file, status, sizeof status - 1);
    KERNEL(close, file);
    status[failed(length) ? 0 : length] = '\0';
    const char *value = NULL;
    for (const char *place = status; *place && !value; place++) value = after_prefix(place, "\nVmHWM:");
    u64 kibibytes = 0;
    for (; value && *value && *value != '\n'; value++)
        if ('0' <= *value && *value <= '9') kibibytes = kibibytes * 10 + (*value - '0');
    ((struct heap_ledger *)ledger)->resident_peak = kibibytes << 10;
}
