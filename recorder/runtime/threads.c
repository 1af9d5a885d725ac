/* Gives each thread its clocks, a signal stack and a place for its table.
 *
 * Nothing runs when a thread ends, so its last destructors are still counted. Instead a new thread
 * takes over from one that the kernel no longer knows, table and all: arcs are kept by process. */
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "core/next.h"
#include "count/count.h"
#include "sample/sample.h"
#include "threads.h"

enum {
    /* With this many tries for each new thread, at most a few places in ten stand idle. */
    REUSE_TRIES = 4,
    /* Mapped together, since a process may have only so many mappings. */
    MOST_THREADS_IN_A_MAPPING = 8,
    SIGNAL_STACK_BYTES = 128 << 10,
    /* Each guard page takes two more of those mappings. */
    MOST_GUARDS = 256,
};

/* All that we keep for a thread. */
struct place {
    struct thread thread;
    struct counting counting;
    struct sampling sampling;
    void *(*routine)(void *);
    void *argument;
    u64 stack_bytes, filters;
};

static struct thread *reuse_thread(void) {
    for (int try = 0; try < REUSE_TRIES && first_thread; try++) {
        struct thread *thread = first_thread;
        first_thread = thread->next;
        enqueue_thread(thread);
        if (has_ended(thread)) {
            stop_tick(&thread->sampling->clocks);
            stop_precise_clock(&thread->sampling->clocks);
            return thread;
        }
    }
    return NULL;
}

static struct thread *new_thread(void) {
    static char *unused, *unused_end;
    if (unused == unused_end) {
        long bytes = (unused ? MOST_THREADS_IN_A_MAPPING : 1) * SIGNAL_STACK_BYTES;
        int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK;
        long address = KERNEL(mmap, NULL, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
        if (failed(address)) return NULL;
        unused = (char *)address;
        unused_end = unused + bytes;
    }
    /* Above its signal stack, so that the two share a page. */
    struct place *place = (struct place *)(unused + SIGNAL_STACK_BYTES) - 1;
    struct thread *thread = &place->thread;
    thread->counting = &place->counting;
    thread->sampling = &place->sampling;
    /* For a handler that was set without libc, and so is not moved off this stack. */
    static u32 guards;
    if (guards++ < MOST_GUARDS) KERNEL(mprotect, unused, page_bytes, PROT_NONE);
    thread->signal_stack.ss_sp = unused + page_bytes;
    thread->signal_stack.ss_size = ((char *)thread - unused - page_bytes) & -64;
    unused += SIGNAL_STACK_BYTES;
    enqueue_thread(thread);
    return thread;
}

static struct thread *reserve_thread(void) {
    struct thread *thread = reuse_thread();
    if (!thread) thread = new_thread();
    if (!thread) return NULL;
    thread->tid = 0;
    thread->sampling->clocks.tick = -1;
    thread->stack_bottom = thread->stack_top = 0;
    thread->pretended_signal_stack = (stack_t){.ss_flags = SS_DISABLE};
    return thread;
}

/* 0 if a filter forbids asking. Such a thread never counts as ended. */
static int own_tid(void) {
    long tid = KERNEL(gettid);
    return failed(tid) ? 0 : tid;
}

static void move_in(struct thread *thread) {
    thread->tid = own_tid();
    this_thread = thread;
    announce_thread();
    use_thread_tables();
    /* A sample must not need room on the program's stack, which may be tiny. */
    stack_t installed;
    if (!KERNEL(sigaltstack, NULL, &installed) && installed.ss_flags & SS_DISABLE)
        KERNEL(sigaltstack, &thread->signal_stack, NULL);
}

void adopt_main_thread(u64 stack_top) {
    struct thread *thread = reserve_thread();
    if (!thread) return;
    /* The kernel maps nothing else this close, unless the limit is absurd. */
    struct rlimit limit = {0, 0};
    KERNEL(prlimit64, 0, RLIMIT_STACK, NULL, &limit);
    thread->stack_top = stack_top;
    thread->stack_bottom = stack_top - (limit.rlim_cur < 1 << 30 ? limit.rlim_cur : 1 << 30);
    move_in(thread);
    start_sampling(thread);
}

void adopt_unknown_thread(u64 mask) {
    struct thread *thread = reserve_thread();
    if (!thread) return;
    move_in(thread);
    /* glibc's own timer thread waits for our signal, and would take a sample for its own. */
    if (!(mask & SAMPLE_SIGNAL_BIT)) start_sampling(thread);
}

void stop_sampling(bool is_for_all_threads) {
    for (struct thread *thread = first_thread; thread; thread = thread->next) {
        struct clocks *clocks = &thread->sampling->clocks;
        if (!is_for_all_threads && thread != this_thread) continue;
        if (clocks->tick >= 0 && !has_ended(thread)) ADD(control->unsampled_threads, 1);
        stop_tick(clocks);
        stop_precise_clock(clocks);
    }
}

void forget_other_threads(void) {
    forget_precise_clocks();
    first_thread = NULL;
    forget_thread_tables();
    if (!this_thread) return;
    enqueue_thread(this_thread);
    this_thread->tid = own_tid();
    start_sampling(this_thread);
}

static void *run_thread(void *reserved) {
    struct place *place = reserved;
    struct thread *thread = &place->thread;
    set_thread_filters(place->filters);
    u64 mask = enter();
    /* A signal handler may have been here first. */
    if (this_thread) {
        thread->tid = NEVER_STARTED;
    } else {
        /* glibc puts a thread's descriptor at the top of its stack, inside the size asked for. */
        thread->stack_top = (u64)pthread_self();
        thread->stack_bottom = thread->stack_top - place->stack_bytes + 2 * PAGE_BYTES;
        move_in(thread);
        start_sampling(thread);
    }
    void *(*routine)(void *) = place->routine;
    void *argument = place->argument;
    leave(mask);
    /* A tail call: the routine's caller is libc, as it is without us. */
    return routine(argument);
}

static u64 stack_bytes(const pthread_attr_t *attributes) {
    size_t bytes = 0;
    pthread_attr_t defaults;
    pthread_attr_init(&defaults);
    pthread_attr_getstacksize(attributes ? attributes : &defaults, &bytes);
    pthread_attr_destroy(&defaults);
    return bytes;
}

/* NULL if the thread has to start without us. */
static struct thread *prepare_thread(void *routine, void *argument, const pthread_attr_t *attributes) {
    if (!control) return NULL;
    u64 mask = enter();
    struct thread *thread = reserve_thread();
    leave(mask);
    if (!thread) return NULL;
    struct place *place = (struct place *)thread;
    place->routine = routine;
    place->argument = argument;
    place->stack_bytes = stack_bytes(attributes);
    place->filters = thread_filters();
    return thread;
}

EXPORT int pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*routine)(void *),
                          void *argument) {
    struct thread *thread = prepare_thread(routine, argument, attributes);
    int error = NEXT(pthread_create)(id, attributes, thread ? run_thread : routine,
                                     thread ? thread : argument);
    if (error && thread) thread->tid = NEVER_STARTED;
    return error;
}

/* Without <threads.h>, which came with glibc 2.28. Its routine leaves its result in the same
 * register as a POSIX thread's, and success is 0. */
EXPORT int thrd_create(pthread_t *id, void *(*routine)(void *), void *argument) {
    struct thread *thread = prepare_thread(routine, argument, NULL);
    int error = RARE_NEXT(thrd_create)(id, thread ? run_thread : routine, thread ? thread : argument);
    if (error && thread) thread->tid = NEVER_STARTED;
    return error;
}
