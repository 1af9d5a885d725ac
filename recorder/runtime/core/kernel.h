/* System calls without libc, which would change errno and the vector registers, and which the
 * program may have replaced. A failure is a negative error number. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <sys/syscall.h>

#include "../layout.h"

#define KERNEL(name, ...) KERNEL_PADDED(SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define KERNEL_PADDED(number, a, b, c, d, e, f, ...) \
    kernel_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

static inline long kernel_call(long number, long a, long b, long c, long d, long e, long f) {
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

static inline bool is_readable(u64 address) {
    /* The kernel reads the mask before it finds the operation invalid. */
    return address && KERNEL(rt_sigprocmask, -1, address, NULL, sizeof(u64)) == -EINVAL;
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
