/* Guards the program's system calls against the signal of a wall-clock timer.
 *
 * That signal would wake a sleeping thread and cut its call short. So each instruction that makes a
 * system call is led through a trampoline to the guard, which blocks the signal until the call has
 * returned. docs/recorder.md tells how it works. */
#pragma once

#include <ucontext.h>

#include "../core/core.h"
#include "frame.h"

/* glibc keeps this signal to cancel threads with. So `sigfillset` leaves it out, and the program
 * can neither block it, reset it nor wait for it. */
enum { SAMPLE_SIGNAL = 32 };
#define SAMPLE_SIGNAL_BIT (1ull << (SAMPLE_SIGNAL - 1))
#define TIMER_SIGNAL_BIT (1ull << (TIMER_SIGNAL - 1))
#define CLOCK_SIGNAL_BITS (SAMPLE_SIGNAL_BIT | TIMER_SIGNAL_BIT)

/* Later than some headers. They are the same on both architectures. */
enum { SYS_IO_URING_ENTER = 426, SYS_CLONE3 = 435, SYS_EPOLL_PWAIT2 = 441 };

#if defined(__x86_64__)
#define PC_OF(context) ((context)->uc_mcontext.gregs[REG_RIP])
#define SP_OF(context) ((context)->uc_mcontext.gregs[REG_RSP])
#else
#define PC_OF(context) ((context)->uc_mcontext.pc)
#define SP_OF(context) ((context)->uc_mcontext.sp)
#endif

/* The program's own part of a thread's registers. */
struct position {
    u64 pc, sp, fp, lr;
};

#pragma GCC visibility push(hidden)

/* state.c */

extern struct guards {
    /* The guard stands between the program and its signal handlers. That lasts. */
    bool have_started;
    /* Every system call is guarded, so threads may have timers. */
    bool are_whole;
    /* Called with the lock, just before that ceases to be true. */
    void (*stop_timers)(void);
    /* In the assembly: where it starts, and the stretch in which its frame is on top of the stack. */
    const char *entry, *call, *instruction, *call_end;
} guards;

/* The guard may make no system call of its own. */
extern bool guards_are_filtered;
/* These two want the lock. */
void give_up_guards(void);
void give_up_guards_for_filter(void);
/* As between `vfork` and `exec`. */
bool is_in_parents_memory(void);
/* Whether the guard has made its call, or is about to make it again. Its frame is on top of the stack then. */
bool is_after_guarded_call(const ucontext_t *context);

/* cost.c */

/* How much of a sample that stands for `most` nanoseconds is the guard's time, not the call's. */
u64 take_guard_cost(const ucontext_t *context, u64 most);

/* guard.c. It wants the lock, and a process with one thread. */

void start_guards(void (*stop_timers)(void));

/* plans.c. It wants the lock. */

/* Whether the module has an instruction that may make one of the system calls that `is_meant` accepts. */
bool may_make_call(const struct module_record *module, bool (*is_meant)(i32 number));

/* trampolines.c */

/* Where the thread would be without trampolines. */
struct position position_of(const ucontext_t *context);
/* Whether a jump to a trampoline lies over any of these bytes. Wants the lock. */
bool holds_guard_jump(u64 start, u64 end);

/* handlers.c */

/* For SAMPLE_SIGNAL and TIMER_SIGNAL, which we take from glibc. */
void remember_glibcs_handler(int signal, void *handler);
/* It may cancel the thread and never return. */
void pass_to_glibc(int signal, siginfo_t *info, ucontext_t *context);
/* At the start of a handler, lets the timer's signal in if the interrupted call had it blocked. */
void release_timer_signal(const ucontext_t *interrupted);
/* If a timer's signal was let in by that, its argument. Otherwise NULL. */
const ucontext_t *released_from(const ucontext_t *context);
/* Whether SAMPLE_SIGNAL only tells that glibc's own TIMER_SIGNAL may be pending. */
bool is_reminder(const siginfo_t *info);

#pragma GCC visibility pop
