/* Gives way where the program and the recorder share a resource limit, and tells the command where
 * that may not have been enough. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "../count/count.h"
#include "../sample/sample.h"
#include "interpose.h"

/* Beside these, what we take is nothing. */
#define AMPLE_ADDRESSES (1ull << 30)
#define AMPLE_SIGNALS 256

static void note_limit(int resource, u64 limit) {
    if (resource == RLIMIT_AS && limit < AMPLE_ADDRESSES) control->has_few_addresses = 1;
    if (resource == RLIMIT_SIGPENDING && limit < AMPLE_SIGNALS) control->has_few_signals = 1;
}

void note_limits(void) {
    static const int shared[] = {RLIMIT_AS, RLIMIT_SIGPENDING};
    for (size_t i = 0; i < sizeof shared / sizeof *shared; i++) {
        struct rlimit limit;
        if (!KERNEL(prlimit64, 0, shared[i], NULL, &limit)) note_limit(shared[i], limit.rlim_cur);
    }
}

/* If the queue has no room for a precise clock's signal, the kernel sends a fatal SIGIO instead. */
static void spare_signals(void) {
    u64 mask = enter();
    control->has_few_signals = 1;
    stop_precise_clocks();
    leave(mask);
}

EXPORT int setrlimit(__rlimit_resource_t resource, const struct rlimit *limit) {
    if (control && resource == RLIMIT_SIGPENDING && is_readable((u64)limit) &&
        limit->rlim_cur < AMPLE_SIGNALS)
        spare_signals();
    if (resource == RLIMIT_AS || resource == RLIMIT_DATA) require_checks();
    int result = NEXT(setrlimit)(resource, limit);
    if (control && !result) note_limit(resource, limit->rlim_cur);
    return result;
}

EXPORT int setrlimit64(__rlimit_resource_t resource, const struct rlimit64 *limit) {
    return setrlimit(resource, (const struct rlimit *)limit);
}

EXPORT int mlockall(int flags) {
    require_checks();
    int result = NEXT(mlockall)(flags);
    if (!control) return result;
    if (result && errno == ENOMEM) control->was_refused_locking = 1;
    u64 mask = enter();
    /* What we have locked would be missing from the limit when the program next allocates. */
    unpin_shared_memory();
    KERNEL(munlock, __ehdr_start, _end - __ehdr_start);
    leave(mask);
    return result;
}

/* Each timer holds a place in the user's queue of signals. */
EXPORT int timer_create(clockid_t clock, struct sigevent *event, timer_t *timer) {
    if (event && event->sigev_notify == SIGEV_THREAD) require_checks();
    for (int error = errno;; errno = error) {
        int result = RARE_NEXT(timer_create)(clock, event, timer);
        if (!result || errno != EAGAIN || !control) return result;
        u64 mask = enter();
        bool has_room = give_up_a_timer();
        leave(mask);
        if (!has_room) return result;
    }
}
