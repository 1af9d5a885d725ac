/* Knows which process this is, and is the way into the recorder from the program's code. */
#include <fcntl.h>
#include <sys/stat.h>

#include "core.h"

struct process process;
struct events events;

void identify_process(void) {
    struct stat status;
    process.pid = KERNEL(getpid);
    bool known = !KERNEL(newfstatat, AT_FDCWD, "/proc/self/ns/pid", &status, 0);
    process.pid_namespace = known ? status.st_ino : 0;
    ADD(control->processes, 1);
}

u64 enter(void) {
    /* If the stack is about to overflow, let it now, while the program can still catch that. */
    (void)*((volatile char *)__builtin_frame_address(0) - 768);
    u64 mask = change_signal_mask(SIG_SETMASK, ~0ull);
    lock();
    if (wiped_on_fork.hook_mode == HOOK_NOT_SET_UP) events.forked();
    return mask;
}

void leave(u64 mask) {
    unlock();
    change_signal_mask(SIG_SETMASK, mask);
}
