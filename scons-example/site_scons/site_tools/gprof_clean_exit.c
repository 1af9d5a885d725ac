/* Makes SIGINT and SIGTERM write the profile of a program that was linked with -pg.
 *
 * glibc writes gmon.out only from exit(), which a signal handler cannot safely call. This file
 * writes it once with _mcleanup, and then lets the program die by the same signal. A handler that
 * the program sets, or a signal that it was started ignoring, wins.
 *
 * Link it into the program; nothing calls it. It compiles as C and as C++.
 * From cargo-gprof, under the MIT licence. */

#ifndef _GNU_SOURCE
#define _GNU_SOURCE 1
#endif

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define UNCOUNTED __attribute__((no_instrument_function))
#define ONE_FOR_ALL_COPIES __attribute__((weak, visibility("hidden")))

#ifdef __cplusplus
extern "C" {
#endif
extern void _mcleanup(void);
extern void moncontrol(int);
extern void __gmon_start__(void) __attribute__((weak));
extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));
ONE_FOR_ALL_COPIES int gprof_started_without_pg = 0;
ONE_FOR_ALL_COPIES int gprof_clean_exit_installed = 0;
#ifdef __cplusplus
}
#endif

/* Before glibc 2.34, a strong reference would need -ldl. */
#pragma weak dlsym

enum { WATCHDOG_SIGNAL = SIGXCPU, WATCHDOG_TICK_NS = 50000000, IDLE_TICKS_ALLOWED = 5 };

static pid_t first_process;
/* These two hold a process id rather than a flag, so that a forked child starts afresh. */
static pid_t writing_process, signalled_process;
static volatile sig_atomic_t fatal_signal;
static volatile long watched_thread;
static char profile_path[PATH_MAX];

UNCOUNTED static int is_first_to_claim(pid_t *claim) {
    return __atomic_exchange_n(claim, getpid(), __ATOMIC_SEQ_CST) != getpid();
}

UNCOUNTED static void set_handler(int number, void (*handler)(int)) {
    struct sigaction action;
    memset(&action, 0, sizeof action);
    action.sa_handler = handler;
    action.sa_flags = SA_RESTART;
    sigfillset(&action.sa_mask);
    sigaction(number, &action, NULL);
}

UNCOUNTED static int has_handler(int number, void (*handler)(int)) {
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == handler;
}

UNCOUNTED static void receive(int number, void (*handler)(int)) {
    sigset_t only;
    set_handler(number, handler);
    sigemptyset(&only);
    sigaddset(&only, number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
}

UNCOUNTED static void die(void) {
    receive(fatal_signal, SIG_DFL);
    raise(fatal_signal);
    _exit(128 + fatal_signal); /* A container's PID 1 cannot be killed by its own signal. */
}

UNCOUNTED static void wait_for_death(void) {
    for (;;) pause();
}

/* _mcleanup ends with free(), which never returns if the signal interrupted malloc(). A tick is
 * delivered only between the writer's system calls, so a slow disk does not look idle. */
UNCOUNTED static void on_watchdog_tick(int number) {
    static off_t last_size;
    static int idle_ticks;
    int saved_errno = errno;
    struct stat file;
    (void)number;
    if (stat(profile_path, &file) == 0 && file.st_size != last_size) {
        last_size = file.st_size;
        idle_ticks = 0;
    } else if (++idle_ticks == IDLE_TICKS_ALLOWED) {
        die();
    }
    errno = saved_errno;
}

/* Raw system calls, since timer_create needs -lrt before glibc 2.34. */
UNCOUNTED static void die_once_the_profile_stops_growing(void) {
    const long period[4] = {0, WATCHDOG_TICK_NS, 0, WATCHDOG_TICK_NS};
    const char *prefix = getenv("GMON_OUT_PREFIX");
    struct sigevent event;
    int timer;
    snprintf(profile_path, sizeof profile_path, prefix ? "%s.%d" : "%s",
             prefix ? prefix : "gmon.out", (int)getpid());
    watched_thread = syscall(SYS_gettid);
    receive(WATCHDOG_SIGNAL, on_watchdog_tick);
    memset(&event, 0, sizeof event);
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = WATCHDOG_SIGNAL;
    event._sigev_un._tid = (pid_t)watched_thread;
    if (syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) == 0)
        syscall(SYS_timer_settime, timer, 0, period, NULL);
}

/* That free() can also crash on a half-changed heap, or crash a thread that is still counting
 * into the freed table. The file is whole by then, and the cause of death must stay the same. */
UNCOUNTED static void on_crash(int number) {
    (void)number;
    if (syscall(SYS_gettid) == watched_thread) die();
    wait_for_death();
}

UNCOUNTED static void write_profile(void) {
    struct itimerval stopped;
    int attempt;
    receive(SIGSEGV, on_crash);
    receive(SIGBUS, on_crash);
    receive(SIGABRT, on_crash);
    /* glibc makes SIGPROF fatal again, so none may be on its way. */
    memset(&stopped, 0, sizeof stopped);
    setitimer(ITIMER_PROF, &stopped, NULL);
    set_handler(SIGPROF, SIG_IGN);
    /* A thread that is inside mcount turns counting back on as it leaves. */
    for (attempt = 0; attempt < 1000; attempt++) moncontrol(0);
    _mcleanup();
}

UNCOUNTED static void on_stop_signal(int number) {
    int saved_errno = errno;
    /* tokio and others call the handler that they replaced. */
    if (has_handler(number, on_stop_signal) && is_first_to_claim(&signalled_process)) {
        fatal_signal = number;
        /* A forked worker would overwrite its parent's file. */
        if (getppid() == first_process && !getenv("GMON_OUT_PREFIX")) die();
        die_once_the_profile_stops_growing();
        if (is_first_to_claim(&writing_process)) {
            write_profile();
            die();
        }
    }
    errno = saved_errno;
}

/* Runs before glibc's own exit hook: a second _mcleanup would truncate the file. */
UNCOUNTED static void before_normal_exit(void) {
    if (!is_first_to_claim(&writing_process)) wait_for_death();
}

/* In a shared library, a handler would outlive dlclose. */
UNCOUNTED static int is_in_executable(void) {
    return (unsigned long)&__ehdr_start + __ehdr_start.e_phoff == getauxval(AT_PHDR);
}

UNCOUNTED static int is_under_cargo_gprof_recorder(void) {
    return dlsym && dlsym(RTLD_DEFAULT, "cargo_gprof_recorder");
}

UNCOUNTED __attribute__((constructor(102))) static void install(void) {
    int saved_errno = errno;
    int is_profiled = __gmon_start__ || gprof_started_without_pg;
    if (gprof_clean_exit_installed++ || !is_profiled || !is_in_executable()) return;
    if (!is_under_cargo_gprof_recorder()) {
        first_process = getpid();
        atexit(before_normal_exit);
        if (has_handler(SIGINT, SIG_DFL)) set_handler(SIGINT, on_stop_signal);
        if (has_handler(SIGTERM, SIG_DFL)) set_handler(SIGTERM, on_stop_signal);
    }
    errno = saved_errno;
}
