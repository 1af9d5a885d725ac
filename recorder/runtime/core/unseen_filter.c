/* Notices a seccomp filter that we have no copy of: one that was set without libc, or by a static
 * program that then started this one. */
#include <fcntl.h>
#include <sys/prctl.h>

#include "core.h"

u32 commands_filters;

/* How many the kernel has for this thread. 0 if it does not tell, as before Linux 5.9. */
static u32 count_kernels_filters(void) {
    static const char label[] = "\nSeccomp_filters:\t";
    static char text[PAGE_BYTES];
    long file = KERNEL(openat, AT_FDCWD, "/proc/thread-self/status", O_RDONLY | O_CLOEXEC), bytes;
    if (failed(file)) return 0;
    u32 matched = 0, count = 0;
    while ((bytes = KERNEL(read, file, text, sizeof text)) > 0)
        for (const char *letter = text; letter < text + bytes; letter++) {
            if (*letter == '\n') matched = 1;
            else if (label[matched]) matched = *letter == label[matched] ? matched + 1 : 0;
            else count = count * 10 + (*letter - '0');
        }
    KERNEL(close, file);
    return count;
}

void look_for_unseen_filter(void) {
    if (has_unseen_filter) return;
    u32 known = commands_filters;
    for (u64 set = thread_filters(); set; set &= set - 1) known++;
    has_unseen_filter = known ? count_kernels_filters() > known : KERNEL(prctl, PR_GET_SECCOMP) > 0;
    if (has_unseen_filter) is_filtered = true;
}
