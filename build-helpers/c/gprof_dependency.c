/* What gprof_runtime.c needs when a crate brings it along, and so cannot know where it ends up.
 * From cargo-gprof, under the MIT licence. */

#ifndef _GNU_SOURCE
#define _GNU_SOURCE 1
#endif

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <sys/auxv.h>

extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

/* Cargo sets these for build scripts, whose gmon.out would land among the sources. A script may
 * hand one of them on to its crate's programs. */
__attribute__((weak, visibility("hidden"), no_instrument_function)) int gprof_stays_idle(void) {
    return getenv("CARGO_CFG_TARGET_ARCH") && getenv("NUM_JOBS");
}

#if (defined(__x86_64__) && defined(__LP64__)) || defined(__aarch64__)

extern void *gprof_hooks[] __attribute__((visibility("hidden")));
#pragma weak dlsym

/* A shared library keeps its copy of the hooks to itself, so they pass its calls to the recorder. */
__attribute__((constructor(101), no_instrument_function)) static void lead_to_recorder(void) {
    int is_in_executable = (unsigned long)&__ehdr_start + __ehdr_start.e_phoff == getauxval(AT_PHDR);
    if (is_in_executable || !dlsym) return;
    if (dlsym(RTLD_DEFAULT, "cargo_gprof_recorder")) {
        gprof_hooks[0] = dlsym(RTLD_DEFAULT, "mcount");
        gprof_hooks[1] = dlsym(RTLD_DEFAULT, "__fentry__");
        gprof_hooks[2] = dlsym(RTLD_DEFAULT, "moncontrol");
    }
    dlerror();
}

#endif
