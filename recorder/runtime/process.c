/* Sets the recorder up in a new process, and stands in for glibc's profiling runtime. */
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "next.h"
#include "recorder.h"

/* Tells the clean-exit file of a program that it has nothing to do. */
EXPORT const int cargo_gprof_recorder = 1;

/* AddressSanitizer refuses to run behind a preloaded library. ASAN_OPTIONS also tells it, for a
 * program that has this function itself, but test scripts often set that variable afresh. */
EXPORT const char *__asan_default_options(void) {
    return "verify_asan_link_order=0";
}

struct process process;

/* The kernel zeroes this page in a forked child, which so notices a fork that went round libc. */
#if defined(__x86_64__)
enum { LARGEST_PAGE_BYTES = PAGE_BYTES };
#else
enum { LARGEST_PAGE_BYTES = 64 << 10 };
#endif
union {
    struct {
        /* 0 unless the mode is HOOK_COUNTING, so that one load tells the hooks both. */
        long table_offset;
        int hook_mode;
        enum { UNLOCKED, LOCKED, CONTENDED } lock;
    };
    char page[LARGEST_PAGE_BYTES];
} wiped_on_fork __attribute__((aligned(LARGEST_PAGE_BYTES)));

_Static_assert(offsetof(__typeof__(wiped_on_fork), hook_mode) == GATE_MODE, "the hooks rely on it");

void lock(void) {
    if (__atomic_exchange_n(&wiped_on_fork.lock, LOCKED, __ATOMIC_ACQUIRE) == UNLOCKED) return;
    while (__atomic_exchange_n(&wiped_on_fork.lock, CONTENDED, __ATOMIC_ACQUIRE) != UNLOCKED)
        KERNEL(futex, &wiped_on_fork.lock, FUTEX_WAIT_PRIVATE, CONTENDED);
}

void unlock(void) {
    if (__atomic_exchange_n(&wiped_on_fork.lock, UNLOCKED, __ATOMIC_RELEASE) == CONTENDED)
        KERNEL(futex, &wiped_on_fork.lock, FUTEX_WAKE_PRIVATE, 1);
}

void update_hook_mode(void) {
    int mode = process.paused      ? HOOK_OFF
               : process.unloading ? HOOK_CHECKING_MODULES
                                   : HOOK_COUNTING;
    long offset = mode == HOOK_COUNTING ? table_offset() : 0;
    __atomic_store_n(&wiped_on_fork.hook_mode, mode, __ATOMIC_SEQ_CST);
    __atomic_store_n(&wiped_on_fork.table_offset, offset, __ATOMIC_SEQ_CST);
    open_stubs(mode == HOOK_COUNTING);
    announce_pause();
}

static void identify_process(void) {
    struct stat status;
    process.pid = KERNEL(getpid);
    bool known = !KERNEL(newfstatat, AT_FDCWD, "/proc/self/ns/pid", &status, 0);
    process.pid_namespace = known ? status.st_ino : 0;
    ADD(control->processes, 1);
}

/* A forked child must not count into its parent's tables, and has none of its timers. */
static void separate_from_parent(void) {
    identify_process();
    announce_process();
    process.unloading = 0;
    forget_other_threads();
    update_hook_mode();
}

u64 enter(void) {
    /* If the stack is about to overflow, let it now, while the program can still catch that. */
    (void)*((volatile char *)__builtin_frame_address(0) - 768);
    u64 mask = change_signal_mask(SIG_SETMASK, ~0ull);
    lock();
    if (wiped_on_fork.hook_mode == HOOK_NOT_SET_UP) separate_from_parent();
    return mask;
}

void leave(u64 mask) {
    unlock();
    change_signal_mask(SIG_SETMASK, mask);
}

static void after_fork_in_child(void) {
    /* For kernels before 4.14 and for qemu-user, which do not wipe it. */
    wiped_on_fork.table_offset = 0;
    wiped_on_fork.hook_mode = HOOK_NOT_SET_UP;
    wiped_on_fork.lock = UNLOCKED;
    leave(enter());
}

static int parse_id(const char *digits) {
    unsigned id = 0;
    while (*digits) id = id * 10 + (*digits++ - '0');
    return id;
}

/* Linked with `-z initfirst`, so this runs before any other constructor, even libc's. */
__attribute__((constructor)) static void start(int count, char **arguments, char **environment) {
    (void)count;
    const char *id = find_variable(environment, CONTROL_VARIABLE "=");
    if (!id || !attach_shared_memory(parse_id(id))) {
        wiped_on_fork.hook_mode = HOOK_OFF;
        return;
    }
    KERNEL(madvise, &wiped_on_fork, sizeof wiped_on_fork, MADV_WIPEONFORK);
    identify_process();
    find_program();
    update_hook_mode();
    remember_control_id(id);
    find_next_functions();
    __register_atfork(NULL, NULL, after_fork_in_child, NULL);
    note_limits();
    measure_signal_frames();
    take_sample_signal();
    change_signal_mask(SIG_UNBLOCK, SAMPLE_SIGNAL_BIT);

    u64 mask = enter();
    adopt_main_thread((u64)arguments);
    refresh_modules();
    announce_process();
    count_early_calls();
    leave(mask);
}

EXPORT void moncontrol(int on) {
    if (!control) return;
    u64 mask = enter();
    if (!on) ADD(control->pauses, 1);
    process.paused = !on;
    update_hook_mode();
    leave(mask);
}

/* With these three replaced, glibc's profiler never starts its timer or writes its file. */

EXPORT void __monstartup(unsigned long low, unsigned long high) {
    (void)low, (void)high;
    if (process.paused) moncontrol(1);
}

EXPORT void monstartup(unsigned long, unsigned long) __attribute__((alias("__monstartup")));

EXPORT void _mcleanup(void) {}
