/* Sees each seccomp filter that the program sets through libc, before it takes effect. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdarg.h>

#include "../count/count.h"
#include "interpose.h"

#define ALLOW(name) \
    BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##name, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)

/* What SECCOMP_MODE_STRICT does. */
static struct sock_filter strict[] = {
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
    ALLOW(read), ALLOW(write), ALLOW(exit), ALLOW(rt_sigreturn),
    BPF_STMT(BPF_RET, SECCOMP_RET_KILL),
};

/* Libraries ask what the kernel can do by calls that are sure to fail. Those have no filter. */
static struct sock_fprog filter_of(long number, long operation, long b, long c) {
    struct sock_fprog filter = {0, NULL};
    bool is_prctl = number == SYS_prctl;
    if (is_prctl ? b == SECCOMP_MODE_STRICT : (int)operation == SECCOMP_SET_MODE_STRICT && !(int)b && !c)
        return (struct sock_fprog){sizeof strict / sizeof *strict, strict};
    if (is_prctl ? b != SECCOMP_MODE_FILTER : (int)operation != SECCOMP_SET_MODE_FILTER) return filter;
    /* An earlier filter may leave us no way to ask. */
    bool can_ask = is_readable((u64)&filter);
    if (c && (!can_ask || is_readable(c))) filter = *(const struct sock_fprog *)c;
    bool is_there = filter.filter && filter.len <= BPF_MAXINSNS &&
                    (!can_ask || (is_readable((u64)filter.filter) && is_readable((u64)(filter.filter + filter.len - 1))));
    if (!is_there) filter.len = 0;
    return filter;
}

long set_filter(long number, long operation, long b, long c) {
    struct sock_fprog filter = filter_of(number, operation, b, c);
    if (!filter.len) return NEXT(syscall)(number, operation, b, c, 0, 0);
    bool is_for_all = number == SYS_seccomp && b & SECCOMP_FILTER_FLAG_TSYNC;
    require_checks();
    u64 mask = enter();
    propose_filter(filter.filter, filter.len);
    events.filtering(is_for_all);
    leave(mask);
    struct filter_change change = adopt_filter(is_for_all);
    long result = NEXT(syscall)(number, operation, b, c, 0, 0);
    if (result < 0) withdraw_filter(change);
    return result;
}

EXPORT int prctl(int option, ...) {
    va_list list;
    va_start(list, option);
    long b = va_arg(list, long), c = va_arg(list, long), d = va_arg(list, long), e = va_arg(list, long);
    va_end(list);
    if (option == SET_MDWE) require_checks();
    if (control && option == PR_SET_SECCOMP) return set_filter(SYS_prctl, option, b, c);
    return NEXT(prctl)(option, b, c, d, e);
}
