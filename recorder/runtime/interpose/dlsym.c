/* Stands in front of `dlsym`, by which a program can come by a function that forks or starts a thread
 * behind our back. Only the fast path needs to know. */
#include <dlfcn.h>

#include "../count/count.h"

#if defined(__x86_64__)

EXPORT void *dlsym(void *restrict library, const char *restrict name) {
    static __typeof__(dlsym) *next;
    /* Every glibc has this version. A sanitizer gets here before our constructor. */
    if (!next) next = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    if (is_unheard_of(name)) require_checks();
    /* A tail call, since the loader knows who asks by the return address. */
    return next(library, name);
}

#endif
