/* Gives a thread two clocks on its own CPU time, so that one that sleeps is never woken.
 *
 * The precise clock is that of timer.c, or else a `perf_event` with a timer of its own.
 * The event samples user code alone: a signal from inside the kernel would interrupt system calls.
 * A mapping keeps it alive, so its descriptor is closed at once, and any change means a new one.
 *
 * The tick's signal waits until the thread leaves the kernel, so it samples the kernel's time at
 * the stack that entered it. Without a precise clock, it samples user code too. */
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>

#include "sample.h"

enum {
    /* A thread's time as the kernel counts it in ticks: all of it, and the part in user code. */
    TICKED_CLOCK = -4,
    TICKED_USER_CLOCK = -3,
    /* Shorter than any tick. The kernel looks at CPU timers only once a tick. */
    TIMER_NANOSECONDS = 10000,
    /* The kernel's lower limit for a precise clock. */
    SHORTEST_INTERVAL = 10000,
    /* With one thread, nobody can see a descriptor come and go, so intervals change often. A change
     * can take a millisecond in a virtual machine. */
    SIGNALS_WHEN_ALONE = 256,
    /* Each takes one of the mappings that a process may have. */
    MOST_PRECISE_CLOCKS = 2048,
    /* After this many intervals in user code without a signal, a precise clock has stopped. */
    SILENT_INTERVALS = 100,
    /* A thread that has not slept for this many ticks is past any burst. */
    STEADY_TICKS = 8,
    /* Where `remove_on_exec` is, which kernels and headers before Linux 5.13 lack. */
    FLAGS_WORD = 5,
    REMOVE_ON_EXEC_BIT = 36,
};

/* 2√5/5, 3φ/5, 3√3/5 and 3√2/4, in millionths of the pace's interval. No fraction with
 * a small denominator is near one of them, so no round period stays in step with it. */
static const u64 INTERVAL_FACTORS[] = {894427, 970820, 1039230, 1060660};

static u32 precise_clocks;

static bool may_have_precise_clock(void) {
    return control->signals_for_a_clock && !control->closed && !control->has_few_signals &&
           precise_clocks < MOST_PRECISE_CLOCKS;
}

/* Gives a descriptor. An `exec` ends the clock with its mapping too, but not while the command is
 * reading our memory, and the new program would die of the signal. */
static long open_event(u64 interval) {
    /* Static, since filling one in would call `memset`. The lock guards it. */
    static union {
        struct perf_event_attr event;
        u64 words[FLAGS_WORD + 1];
    } wanted = {.event = {
                    .type = PERF_TYPE_SOFTWARE,
                    .size = PERF_ATTR_SIZE_VER0,
                    .config = PERF_COUNT_SW_TASK_CLOCK,
                    .disabled = 1,
                    .exclude_kernel = 1,
                    .exclude_hv = 1,
                }};
    look_for_unseen_filter();
    wanted.event.sample_period = interval;
    wanted.words[FLAGS_WORD] |= 1ull << REMOVE_ON_EXEC_BIT;
    long event = KERNEL(perf_event_open, &wanted, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (event != -EINVAL) return event;
    wanted.words[FLAGS_WORD] ^= 1ull << REMOVE_ON_EXEC_BIT;
    return KERNEL(perf_event_open, &wanted, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

/* A clock that signals the calling thread every `interval`, so many times. NULL if refused. */
static void *open_precise_clock(u64 interval, u32 signals) {
    long event = open_event(interval);
    if (failed(event)) return NULL;
    struct f_owner_ex thread = {F_OWNER_TID, KERNEL(gettid)};
    long page = KERNEL(mmap, NULL, page_bytes, PROT_READ, MAP_SHARED, event, 0);
    bool runs = !failed(page) && !KERNEL(fcntl, event, F_SETOWN_EX, &thread) &&
                !KERNEL(fcntl, event, F_SETSIG, SAMPLE_SIGNAL) &&
                !KERNEL(fcntl, event, F_SETFL, O_ASYNC) &&
                !KERNEL(ioctl, event, PERF_EVENT_IOC_REFRESH, signals);
    KERNEL(close, event);
    if (!runs && !failed(page)) KERNEL(munmap, page, page_bytes);
    return runs ? (void *)page : NULL;
}

u32 clock_of_user_code(const struct clocks *clocks) {
    return clocks->timer.is_running ? SAMPLED_BY_TIMER : clocks->event ? SAMPLED_BY_PERF_EVENT : SAMPLED_BY_TICK;
}

void stop_precise_clock(struct clocks *clocks) {
    stop_timer(&clocks->timer);
    if (!clocks->event) return;
    KERNEL(munmap, clocks->event, page_bytes);
    clocks->event = NULL;
    precise_clocks--;
}

void stop_precise_clocks(void) {
    for (struct thread *thread = first_thread; thread; thread = thread->next)
        stop_precise_clock(&thread->sampling->clocks);
}

void doubt_precise_clocks(void) {
    for (struct thread *thread = first_thread; thread; thread = thread->next)
        thread->sampling->clocks.ticks_of_silence = UINT32_MAX / 2;
}

void forget_precise_clocks(void) {
    precise_clocks = 0;
}

static void replace_precise_clock(struct clocks *clocks, u64 interval, u32 signals) {
    stop_precise_clock(clocks);
    if (may_have_precise_clock()) clocks->event = open_precise_clock(interval, signals);
    precise_clocks += clocks->event != NULL;
    clocks->ticks_of_silence = 0;
}

static void await_first_signal(struct clocks *clocks, u64 wait) {
    clocks->first_wait = wait = ahead_of_latency(wait, SHORTEST_INTERVAL);
    replace_precise_clock(clocks, wait, 1);
    clocks->first_due = clocks->event ? read_clock(CLOCK_THREAD_CPUTIME_ID) + wait : 0;
}

/* The limit on its signals keeps them from filling the queue while they are blocked. */
static void renew_precise_clock(struct clocks *clocks) {
    u64 factor = INTERVAL_FACTORS[random_below(&clocks->random, sizeof INTERVAL_FACTORS / sizeof(u64))];
    clocks->interval = clocks->pace.spreading_interval ?: clocks->pace.interval * factor / 1000000;
    clocks->first_due = 0;
    lock();
    u32 signals = first_thread->next ? control->signals_for_a_clock : SIGNALS_WHEN_ALONE;
    replace_precise_clock(clocks, clocks->interval, signals);
    unlock();
}

static void start_tick(struct clocks *clocks) {
    static const struct itimerspec period = {{0, TIMER_NANOSECONDS}, {0, 1}};
    struct sigevent event = {.sigev_signo = SAMPLE_SIGNAL, .sigev_notify = SIGEV_THREAD_ID};
    event._sigev_un._tid = KERNEL(gettid);
    clocks->ticked_user = read_clock(TICKED_USER_CLOCK);
    clocks->ticked_kernel = read_clock(TICKED_CLOCK) - clocks->ticked_user;
    if (KERNEL(timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &clocks->tick)) {
        clocks->tick = -1;
        ADD(control->unsampled_threads, 1);
    } else {
        KERNEL(timer_settime, clocks->tick, 0, &period, NULL);
    }
}

void stop_tick(struct clocks *clocks) {
    if (clocks->tick >= 0) KERNEL(timer_delete, clocks->tick);
    clocks->tick = -1;
}

void start_clocks(struct clocks *clocks) {
    clocks->event = NULL;
    clocks->timer.is_running = false;
    start_pace(&clocks->pace);
    clocks->interval = clocks->pace.interval;
    clocks->accounted_user = read_clock(CLOCK_THREAD_CPUTIME_ID);
    clocks->accounted_kernel = clocks->ticks_awake = 0;
    clocks->random = (ADD(control->clocks_started, 1) + read_clock(CLOCK_MONOTONIC)) * HASH_FACTOR;
    start_tick(clocks);
    /* At random, so that every moment of a thread is as likely to be sampled, however short it is. */
    u64 wait = random_below(&clocks->random, clocks->interval);
    if (guards.are_whole && !control->has_few_signals) start_timer(&clocks->timer, wait);
    else await_first_signal(clocks, wait);
}

/* A clock that expires in the kernel sends nothing, and tries again after the same wait. So a signal
 * that is less than that wait late is certainly from the first try. Where the wait is as short as the
 * latency, the tries cannot be told apart, and lie too close for that to matter. */
static bool is_first_try(const struct clocks *clocks, u64 lateness) {
    if (lateness >= clocks->first_wait) return lateness < 2 * control->latency_nanoseconds;
    note_latency(lateness);
    return true;
}

/* Other threads could see a new clock's descriptor, so this is asked only when the samples have doubled. */
static bool wants_refitting(const struct clocks *clocks) {
    u64 samples = clocks->pace.samples;
    return !process.paused && !(samples & (samples - 1)) && is_in_step(&clocks->pace, clocks->interval);
}

struct weight weigh_event_signal(struct clocks *clocks, bool is_last) {
    u64 now = clocks->first_due ? read_clock(CLOCK_THREAD_CPUTIME_ID) : 0;
    if (now > clocks->first_due && !is_first_try(clocks, now - clocks->first_due)) {
        lock();
        await_first_signal(clocks, clocks->interval - (now - clocks->first_due) % clocks->interval);
        unlock();
        return (struct weight){0};
    }
    u64 interval = clocks->interval;
    clocks->accounted_user += interval;
    clocks->ticks_of_silence = 0;
    if (advance_pace(&clocks->pace, interval) || is_last || wants_refitting(clocks)) renew_precise_clock(clocks);
    return (struct weight){.user = interval};
}

/* Ticks of equal weight. Weighing one by the CPU time since the last would pay whatever runs late
 * in a burst for what ran before it. */
static struct weight ticks_since_last(struct clocks *clocks) {
    u64 user = read_clock(TICKED_USER_CLOCK), all = read_clock(TICKED_CLOCK);
    if (!all) return (struct weight){.user = control->tick_nanoseconds};
    u64 kernel = all - user;
    struct weight ticks = {
        .user = user > clocks->ticked_user ? user - clocks->ticked_user : 0,
        .kernel = kernel > clocks->ticked_kernel ? kernel - clocks->ticked_kernel : 0,
    };
    clocks->ticked_user += ticks.user;
    clocks->ticked_kernel += ticks.kernel;
    return ticks;
}

/* On a busy machine a thread can lose its core just before most ticks, in one phase and not in the
 * next. While it does not sleep there are no bursts, so its exact time can mend that. */
static struct weight stretched_if_steady(struct clocks *clocks, struct weight ticks) {
    struct rusage usage;
    u64 ticked = ticks.user + ticks.kernel;
    if (!ticked || KERNEL(getrusage, RUSAGE_THREAD, &usage)) return ticks;
    u64 used = (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000000ull +
               (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000ull;
    u64 since = used - clocks->used;
    clocks->ticks_awake = (u64)usage.ru_nvcsw == clocks->sleeps ? clocks->ticks_awake + 1 : 0;
    clocks->used = used;
    clocks->sleeps = usage.ru_nvcsw;
    if (clocks->ticks_awake < STEADY_TICKS || !since) return ticks;
    u64 kernel = since * (1024 * ticks.kernel / ticked) / 1024;
    return (struct weight){.user = since - kernel, .kernel = kernel};
}

/* Ticks can find a thread in the kernel far too often, if it is in step with them, or far too seldom,
 * on a busy machine. So its sum is held near the time that the precise clock has not seen. */
static u64 held_near_unseen(struct clocks *clocks, u64 kernel) {
    u64 now = read_clock(CLOCK_THREAD_CPUTIME_ID), slack = 2 * control->tick_nanoseconds;
    if (!now) return kernel;
    i64 unseen = now > clocks->accounted_user ? now - clocks->accounted_user : 0;
    i64 owed = unseen - clocks->accounted_kernel;
    /* The precise clock also loses a little of the time in user code, which is none of the kernel's. */
    i64 least = owed - now / 32 - slack, most = owed + unseen / 4 + slack;
    if ((i64)kernel < least) kernel = least;
    if ((i64)kernel > most) kernel = most > 0 ? most : 0;
    clocks->accounted_kernel += kernel;
    return kernel;
}

struct weight weigh_tick(struct clocks *clocks) {
    struct weight ticks = ticks_since_last(clocks);
    if (clocks->timer.is_running) return ticks;
    if (!clocks->event) return stretched_if_steady(clocks, ticks);
    /* Its last signal, which renews it, may have gone to another handler. */
    clocks->ticks_of_silence += ticks.user > 0;
    if (clocks->ticks_of_silence * control->tick_nanoseconds > SILENT_INTERVALS * clocks->interval)
        renew_precise_clock(clocks);
    return (struct weight){.kernel = ticks.kernel ? held_near_unseen(clocks, ticks.kernel) : 0};
}

bool give_up_a_timer(void) {
    struct thread *chosen = NULL;
    /* Its tick serves in place of this one. */
    for (struct thread *thread = first_thread; thread; thread = thread->next)
        if (thread->sampling->clocks.timer.is_running) return stop_timer(&thread->sampling->clocks.timer), true;
    for (struct thread *thread = first_thread; thread; thread = thread->next)
        if (thread->sampling->clocks.tick >= 0 && !(chosen && has_ended(chosen))) chosen = thread;
    if (!chosen) return false;
    if (!has_ended(chosen)) ADD(control->unsampled_threads, 1);
    stop_tick(&chosen->sampling->clocks);
    return true;
}
