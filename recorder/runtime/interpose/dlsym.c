/* Stands in front of `dlsym`, by which a program can come by a function that forks or starts a thread
 * behind our back. Only the fast path needs to know. */
#include "../core/next.h"
#include "../count/count.h"

#if defined(__x86_64__)

EXPORT void *dlsym(void *restrict library, const char *restrict name) {
    if (is_unheard_of(name)) require_checks();
    /* A tail call, since the loader knows who asks by the return address. */
    return libcs_dlsym()(library, name);
}

#endif
