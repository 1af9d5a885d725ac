/* The functions that ours stand in front of: libc's, or those of another preloaded library. */
#pragma once

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <threads.h>
#include <unistd.h>

#define EACH_NEXT(DO)                                                                       \
    DO(dlclose) DO(execve) DO(execvpe) DO(fexecve) DO(popen) DO(posix_spawn)                \
    DO(posix_spawnp) DO(pthread_cancel) DO(pthread_create) DO(sigaction) DO(sigaltstack)    \
    DO(syscall) DO(system) DO(thrd_create)

#define NEXT(name) (next.name ? next.name : (find_next_functions(), next.name))

#pragma GCC visibility push(hidden)

#define DECLARE_NEXT(name) __typeof__(name) *name;
extern struct next {
    EACH_NEXT(DECLARE_NEXT)
} next;

void find_next_functions(void);

#pragma GCC visibility pop
