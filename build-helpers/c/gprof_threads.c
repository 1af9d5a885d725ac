/* Gets every thread of a Rust program sampled.
 *
 * gprof_runtime.c learns of a thread at its first counted call, and Rust that was built without
 * call counts makes none. So the program's own calls of pthread_create come here.
 * From cargo-gprof, under the MIT licence. */

#ifndef _GNU_SOURCE
#define _GNU_SOURCE 1
#endif

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

#if (defined(__x86_64__) && defined(__LP64__)) || defined(__aarch64__) || defined(__arm__)

typedef int thread_creator(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);

extern int gprof_is_running __attribute__((visibility("hidden")));
extern void gprof_count_slowly(uintptr_t, uintptr_t) __attribute__((visibility("hidden")));

/* Its name inside a static C library. Only a strong reference makes the linker take it from there,
 * and thrd_create has one. */
extern thread_creator __pthread_create __attribute__((weak));
#if __has_include(<threads.h>)
#include <threads.h>
__attribute__((used)) static int (*const needs_pthread_create)(thrd_t *, thrd_start_t, void *) = thrd_create;
#endif

struct gprof_start {
    void *(*function)(void *), *argument;
};

__attribute__((no_instrument_function)) static void *gprof_run_thread(void *box) {
    struct gprof_start start = *(struct gprof_start *)box;
    free(box);
    gprof_count_slowly(0, 0);
    return start.function(start.argument);
}

__attribute__((weak, no_instrument_function)) int pthread_create(
    pthread_t *thread, const pthread_attr_t *attributes, void *(*function)(void *), void *argument) {
    thread_creator *create = __pthread_create;
    if (!create) create = (thread_creator *)dlsym(RTLD_NEXT, "pthread_create");
    if (!gprof_is_running) return create(thread, attributes, function, argument);
    struct gprof_start *box = malloc(sizeof *box);
    if (!box) return EAGAIN;
    *box = (struct gprof_start){function, argument};
    int error = create(thread, attributes, gprof_run_thread, box);
    if (error) free(box);
    return error;
}

#endif
