/* The functions that ours stand in front of: libc's, or those of another preloaded library. */
#pragma once

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define EACH_NEXT(DO)                                                                       \
    DO(dlclose) DO(dlmopen) DO(dlopen) DO(execve) DO(execvpe) DO(fexecve) DO(mlockall)      \
    DO(mprotect) DO(prctl) DO(signal) DO(__sysv_signal)                                     \
    DO(popen) DO(posix_spawn) DO(posix_spawnp) DO(pthread_cancel) DO(pthread_create)        \
    DO(setrlimit) DO(sigaction) DO(sigaltstack) DO(syscall) DO(system)

#define NEXT(name) (next.name ? next.name : (find_next_functions(), next.name))
/* For one that an old glibc lacks, or has in a library that may not be loaded. A lookup that failed
 * at the start would call the program's `malloc`. */
#define RARE_NEXT(name) ((__typeof__(name) *)find_rare_function(#name))

/* What `pthread_atfork` calls. That itself is in a static part of libc, which we do not link. */
int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void), void *owner);

#pragma GCC visibility push(hidden)

#define DECLARE_NEXT(name) __typeof__(name) *name;
extern struct next {
    EACH_NEXT(DECLARE_NEXT)
} next;

/* It may be called before our constructor, as sanitizers do. */
__typeof__(dlsym) *libcs_dlsym(void);
void find_next_functions(void);
void *find_rare_function(const char *name);

#pragma GCC visibility pop
