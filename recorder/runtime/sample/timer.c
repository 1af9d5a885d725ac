/* A precise clock on a thread's CPU time that needs no permission.
 *
 * The kernel looks at CPU timers only once a tick, so this is a wall-clock timer, set to the CPU time
 * that is left until the next sample. CPU time never runs faster. If the thread has been off its core,
 * the signal finds some left, and the timer is set again. guard/ keeps it away from system calls. */
#include <sys/resource.h>
#include <time.h>

#include "sample.h"

enum { SHORTEST_WAIT = 1000, MOST_ESTIMATES = 16, FAULTING_PLACES = 256 };

/* The timer's signal cannot tell a page fault from the instruction that made it, but the tick can.
 * What the tick has seen at an instruction is paid off by the timer's samples there. */
static struct fault {
    u64 pc, owed;
} faults[FAULTING_PLACES];

static struct fault *fault_at(u64 pc) {
    return &faults[(pc * HASH_FACTOR >> 16) % FAULTING_PLACES];
}

void note_fault_time(u64 pc, u64 nanoseconds) {
    struct fault *fault = fault_at(pc);
    *fault = (struct fault){pc, nanoseconds + (fault->pc == pc ? fault->owed : 0)};
}

static u64 take_fault_time(u64 pc, u64 most) {
    struct fault *fault = fault_at(pc);
    u64 owed = fault->pc == pc ? fault->owed : 0, taken = owed < most ? owed : most;
    if (taken) fault->owed = owed - taken;
    return taken;
}

void set_timer(struct timer *timer) {
    u64 wait = ahead_of_latency(timer->due > timer->read ? timer->due - timer->read : 0, SHORTEST_WAIT);
    struct itimerspec once = {{0, 0}, {wait / 1000000000, wait % 1000000000}};
    timer->expiry = timer->read + wait;
    KERNEL(timer_settime, timer->id, 0, &once, NULL);
}

void start_timer(struct timer *timer, u64 first_wait) {
    struct sigevent event = {.sigev_signo = TIMER_SIGNAL, .sigev_notify = SIGEV_THREAD_ID};
    event._sigev_un._tid = KERNEL(gettid);
    timer->is_running = !KERNEL(timer_create, CLOCK_MONOTONIC, &event, &timer->id);
    if (!timer->is_running) return;
    timer->read = read_clock(CLOCK_THREAD_CPUTIME_ID);
    timer->estimates = MOST_ESTIMATES;
    timer->due = timer->read + first_wait;
    set_timer(timer);
}

void stop_timer(struct timer *timer) {
    if (timer->is_running) KERNEL(timer_delete, timer->id);
    timer->is_running = false;
}

void postpone_timer(struct timer *timer, u64 cost) {
    timer->due += cost;
    timer->expiry += cost;
}

/* An exact reading may cost the thread its core. While it has kept that, the wall clock tells the same,
 * but for what interrupts and a virtual machine's host take. */
static u64 read_cpu_time(struct timer *timer, u64 wall, u64 interval) {
    struct rusage usage;
    u64 switches = KERNEL(getrusage, RUSAGE_THREAD, &usage) ? timer->switches + 1 : (u64)(usage.ru_nvcsw + usage.ru_nivcsw);
    u64 since = wall - timer->wall;
    bool can_estimate = switches == timer->switches && since < 2 * interval && timer->estimates < MOST_ESTIMATES;
    timer->wall = wall;
    timer->switches = switches;
    timer->estimates = can_estimate ? timer->estimates + 1 : 0;
    return timer->read = can_estimate ? timer->read + since : read_clock(CLOCK_THREAD_CPUTIME_ID);
}

/* Unless the program's period is known, each is drawn anew, so that none stays in step with it. */
static u64 next_wait(struct clocks *clocks) {
    const struct pace *pace = &clocks->pace;
    clocks->interval = pace->spreading_interval ?: pace->interval;
    return pace->spreading_interval ?: pace->interval / 2 + random_below(&clocks->random, pace->interval);
}

struct weight weigh_timer_signal(struct clocks *clocks, u64 wall, const ucontext_t *context) {
    struct timer *timer = &clocks->timer;
    bool is_in_call = follows_call(context);
    u64 interval = clocks->interval, now = read_cpu_time(timer, wall, interval);
    if (!is_in_call && now > timer->expiry) note_latency(now - timer->expiry);
    /* Interrupts take a little that is not the thread's, which is no reason for another signal. */
    u64 grace = is_in_call ? 0 : control->latency_nanoseconds + interval / 64;
    if (now + grace < timer->due) return (struct weight){0};
    u64 time = interval * (1 + (now > timer->due ? (now - timer->due) / interval : 0));
    advance_pace(&clocks->pace, time);
    timer->due += time - interval + next_wait(clocks);
    u64 guard = take_guard_cost(context, time);
    u64 kernel = is_in_call ? time - guard : take_fault_time(PC_OF(context), time);
    return (struct weight){time - guard - kernel, kernel, guard};
}
