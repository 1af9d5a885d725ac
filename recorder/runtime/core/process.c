/* Knows which process this is, and is the way into the recorder from the program's code. */
#include <fcntl.h>
#include <sys/stat.h>

#include "core.h"

struct process process;
struct events events;

void identify_process(void) {
    struct stat status;
    process.pid = KERNEL(getpid);
    bool known = (int)process.pid > 0 && !KERNEL(newfstatat, AT_FDCWD, "/proc/self/ns/pid", &status, 0);
    process.pid_namespace = known ? status.st_ino : 0;
    ADD(control->processes, 1);
}

/* If the stack is about to overflow, let it now, while the program can still catch that. */
#define PROBE_STACK(bytes) ((void)*((volatile char *)__builtin_frame_address(0) - (bytes)))

static void notice_fork(void) {
    if (wiped_on_fork.hook_mode == HOOK_NOT_SET_UP) events.forked();
}

u64 enter(void) {
    PROBE_STACK(768);
    u64 mask = change_signal_mask(SIG_SETMASK, ~0ull);
    lock();
    notice_fork();
    return mask;
}

void leave(u64 mask) {
    unlock();
    change_signal_mask(SIG_SETMASK, mask);
}

/* The lock guards both. No handler of the program's lands on the stack, since signals are blocked. */
static char own_stack[64 << 10] __attribute__((aligned(16)));
static void (*work_in_hand)(void *);

static void do_work(void *argument) {
    void (*work)(void *) = work_in_hand;
    notice_fork();
    work(argument);
}

void run_locked(void (*work)(void *), void *argument) {
    if ((u64)__builtin_frame_address(0) - (u64)own_stack < sizeof own_stack) return work(argument);
    PROBE_STACK(96);
    u64 mask = change_signal_mask(SIG_SETMASK, ~0ull);
    lock();
    process.callers_mask = mask;
    work_in_hand = work;
    call_on_stack(argument, do_work, own_stack + sizeof own_stack);
    unlock();
    change_signal_mask(SIG_SETMASK, mask);
}
