/* Takes a sample at each kernel tick that finds a thread running.
 *
 * Every thread has a timer on its own CPU clock, aimed at itself. So time in the kernel counts,
 * and a thread that sleeps is never woken. */
#include <pthread.h>
#include <sys/prctl.h>
#include <time.h>
#include <ucontext.h>

#include "next.h"
#include "recorder.h"

/* Shorter than any tick. The kernel looks at CPU timers only once a tick. */
enum { INTERVAL_NANOSECONDS = 10000 };

static void (*glibc_handler)(int, siginfo_t *, void *);

static u64 thread_cpu_time(void) {
    struct timespec now = {0, 0};
    KERNEL(clock_gettime, CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

static void read_registers(struct sample *sample, const mcontext_t *machine) {
#if defined(__x86_64__)
    sample->pc = machine->gregs[REG_RIP];
    sample->sp = machine->gregs[REG_RSP];
    sample->fp = machine->gregs[REG_RBP];
#else
    sample->pc = machine->pc;
    sample->sp = machine->sp;
    sample->fp = machine->regs[29];
    sample->lr = machine->regs[30];
#endif
}

/* The lowest free slot, so that the others never take up memory. Negative if there is none. */
static int claim_slot(void) {
    for (u32 slot = 0; slot < control->slot_count && slot_at(slot); slot++) {
        u32 *state = &control->slot_states[slot], free = SLOT_FREE;
        if (__atomic_load_n(state, __ATOMIC_RELAXED) == SLOT_FREE &&
            __atomic_compare_exchange_n(state, &free, SLOT_WRITING, false, __ATOMIC_ACQUIRE,
                                        __ATOMIC_RELAXED))
            return slot;
    }
    return -1;
}

static void take_sample(struct thread *thread, const ucontext_t *context, u64 nanoseconds,
                        u64 signal_return) {
    int slot = claim_slot();
    if (slot < 0) {
        ADD(control->dropped_samples, 1);
        return;
    }
    struct sample *sample = slot_at(slot);
    sample->pid = process.pid;
    sample->tid = thread->tid;
    KERNEL(prctl, PR_GET_NAME, sample->thread_name);
    sample->nanoseconds = nanoseconds;
    sample->recorder_nanoseconds = thread->sampling_nanoseconds;
    sample->signal_return = signal_return;
    read_registers(sample, &context->uc_mcontext);
    copy_stack(sample, thread);
    lock();
    refresh_modules();
    sample->module_count = list_modules(sample->modules);
    u64 long_chain = start_frame_chains(sample, thread);
    unlock();
    finish_frame_chain(sample, thread, long_chain);
    __atomic_store_n(&control->slot_states[slot], SLOT_READY, __ATOMIC_RELEASE);
}

static void on_signal(int signal, siginfo_t *info, void *context) {
    if (info->si_code != SI_TIMER) {
        if (!glibc_handler) return;
        /* It may cancel the thread and never return, so it gets the mask that it would have had. */
        u64 mask = *(const u64 *)&((ucontext_t *)context)->uc_sigmask;
        change_signal_mask(SIG_SETMASK, mask | SAMPLE_SIGNAL_BIT);
        glibc_handler(signal, info, context);
        return;
    }
    struct thread *thread = this_thread;
    if (!thread) return;
    u64 began = thread_cpu_time(), elapsed = began - thread->billed_nanoseconds;
    /* The time after a thread's last sample is never seen. A whole tick for the first makes up for
     * it on average, even where threads are so short that most get no sample at all. */
    if (!thread->was_sampled && elapsed < control->tick_nanoseconds)
        elapsed = control->tick_nanoseconds;
    thread->was_sampled = true;
    bool is_wanted = !process.paused && !control->closed;
    if (is_wanted) take_sample(thread, context, elapsed, (u64)__builtin_return_address(0));
    thread->billed_nanoseconds = thread_cpu_time();
    if (is_wanted) thread->sampling_nanoseconds = thread->billed_nanoseconds - began;
}

/* By the name that sanitizers leave alone, since they have not started yet. */
int __sigaction(int, const struct sigaction *, struct sigaction *);

/* libc's own way back from a handler, which unwinders and debuggers know. */
static struct kernel_action action_as_libc_makes_it(void) {
    struct kernel_action before = {0}, after = {0};
    struct sigaction same;
    kernel_sigaction(SIGURG, NULL, &before);
    __sigaction(SIGURG, NULL, &same);
    __sigaction(SIGURG, &same, NULL);
    kernel_sigaction(SIGURG, &before, &after);
    return after;
}

void take_sample_signal(void) {
    static struct kernel_action ours;
    if (!ours.handler) {
        ours = action_as_libc_makes_it();
        ours.handler = on_signal;
        ours.flags |= SA_SIGINFO | SA_RESTART | SA_ONSTACK;
        ours.mask = ~0ull;
    }
    struct kernel_action installed = {0};
    kernel_sigaction(SAMPLE_SIGNAL, NULL, &installed);
    if (installed.handler == on_signal) return;
    if (installed.flags & SA_SIGINFO) glibc_handler = installed.handler;
    kernel_sigaction(SAMPLE_SIGNAL, &ours, NULL);
}

void start_sampling(struct thread *thread) {
    static const struct itimerspec period = {{0, INTERVAL_NANOSECONDS}, {0, 1}};
    struct sigevent event = {.sigev_signo = SAMPLE_SIGNAL, .sigev_notify = SIGEV_THREAD_ID};
    event._sigev_un._tid = thread->tid;
    thread->was_sampled = false;
    thread->sampling_nanoseconds = 0;
    thread->billed_nanoseconds = thread_cpu_time();
    if (KERNEL(timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &thread->timer)) {
        thread->timer = -1;
        ADD(control->unsampled_threads, 1);
    } else {
        KERNEL(timer_settime, thread->timer, 0, &period, NULL);
    }
}

/* The first cancellation installs glibc's handler in place of ours. */
EXPORT int pthread_cancel(pthread_t thread) {
    int error = NEXT(pthread_cancel)(thread);
    if (control) take_sample_signal();
    return error;
}
