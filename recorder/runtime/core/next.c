/* All are looked up at the start, since `dlsym` is not safe in a signal handler or after a fork.
 *
 * The recorder is linked without libc, so that it asks for no symbol by the version that the build
 * machine has, and loads from glibc 2.17 on. libdl and libpthread bring libc with them. */
#include "next.h"

struct next next;

__typeof__(dlsym) *libcs_dlsym(void) {
#if defined(__x86_64__)
    /* The plain name leads to ours. Every glibc has this version. */
    static __typeof__(dlsym) *found;
    return found ?: (found = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"));
#else
    return dlsym;
#endif
}

#define FIND_NEXT(name) next.name = libcs_dlsym()(RTLD_NEXT, #name);

void find_next_functions(void) {
    EACH_NEXT(FIND_NEXT)
}

void *find_rare_function(const char *name) {
    void *function = libcs_dlsym()(RTLD_NEXT, name);
    /* Before glibc 2.34 a plugin may bring librt with it, where RTLD_NEXT does not look. */
    return function ? function : libcs_dlsym()(NEXT(dlopen)("librt.so.1", RTLD_LAZY), name);
}
