/* System calls without libc, which would change errno and the vector registers, and which the
 * program may have replaced. A failure is a negative error number. One that the program's seccomp
 * filter would not allow is not made, and fails with EPERM. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

#include "../layout.h"

#define KERNEL(name, ...) PADDED(kernel_call, SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
/* For a call that is the program's own. */
#define UNFILTERED(name, ...) PADDED(unfiltered_call, SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
/* Whether this thread's filters allow it. In `events.filtering`, the coming one is among them. */
#define MAY_CALL(name, ...) PADDED(may_call, SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define PADDED(function, number, a, b, c, d, e, f, ...) \
    function(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

/* In seccomp.c. */
#pragma GCC visibility push(hidden)
extern bool is_filtered;
bool may_call(long number, long a, long b, long c, long d, long e, long f);
long filtered_call(long number, long a, long b, long c, long d, long e, long f);
#pragma GCC visibility pop

static inline long unfiltered_call(long number, long a, long b, long c, long d, long e, long f) {
#if defined(__x86_64__)
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#elif defined(__aarch64__)
    register long x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;
    register long x8 __asm__("x8") = number;
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8)
                     : "memory");
    return x0;
#else
#error "the recorder is for x86-64 and AArch64"
#endif
}

static inline long kernel_call(long number, long a, long b, long c, long d, long e, long f) {
    return __builtin_expect(is_filtered, false) ? filtered_call(number, a, b, c, d, e, f)
                                                : unfiltered_call(number, a, b, c, d, e, f);
}

static inline u64 thread_pointer(void) {
    u64 pointer;
#if defined(__x86_64__)
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
#else
    __asm__("mrs %0, tpidr_el0" : "=r"(pointer));
#endif
    return pointer;
}

static inline bool failed(long result) {
    return (unsigned long)result > -4096ul;
}

/* The smallest that either architecture has. */
enum { PAGE_BYTES = 4096 };

/* The kernel's `struct sigaction`, which is not libc's. */
struct kernel_action {
    void *handler;
    u64 flags;
    void *restorer;
    u64 mask;
};

static inline long kernel_sigaction(int signal, const struct kernel_action *action,
                                    struct kernel_action *old) {
    return KERNEL(rt_sigaction, signal, action, old, sizeof(u64));
}

/* Gives the mask as it was. */
static inline u64 change_signal_mask(int how, u64 mask) {
    u64 old = 0;
    KERNEL(rt_sigprocmask, how, &mask, &old, sizeof mask);
    return old;
}

/* 0 if a sandbox refuses to tell. Reading a thread's exact CPU time lets the scheduler take its
 * core early, which on a busy machine costs it its caches. So most samples do without. */
static inline u64 read_clock(int clock) {
    struct timespec now = {0, 0};
    KERNEL(clock_gettime, clock, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

static inline bool is_readable(u64 address) {
    /* The kernel reads the mask before it finds the operation invalid. */
    return address && KERNEL(rt_sigprocmask, -1, address, NULL, sizeof(u64)) == -EINVAL;
}

/* Zeroed, or NULL. */
static inline void *private_memory(u64 bytes) {
    long address = KERNEL(mmap, NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return failed(address) ? NULL : (void *)address;
}

/* A sanitizer's or the program's `memcpy` must not be what does this. */
static inline void copy_bytes(void *to, const void *from, u64 bytes) {
    typedef u64 word __attribute__((may_alias, aligned(1)));
    for (u64 i = 0; i < bytes / 8; i++) ((word *)to)[i] = ((const word *)from)[i];
    for (u64 i = bytes & -8ull; i < bytes; i++) ((u8 *)to)[i] = ((const u8 *)from)[i];
}

static inline size_t text_length(const char *text) {
    size_t length = 0;
    while (text[length]) length++;
    return length;
}

/* What follows `prefix` in `text`, or NULL. */
static inline const char *after_prefix(const char *text, const char *prefix) {
    while (*prefix)
        if (*text++ != *prefix++) return NULL;
    return text;
}

static inline bool is_same_text(const char *one, const char *other) {
    const char *rest = after_prefix(one, other);
    return rest && !*rest;
}

/* Gives the end of the copy, where its NUL is. */
static inline char *append_text(char *to, const char *text) {
    while ((*to = *text++)) to++;
    return to;
}
