/* Starts glibc's profiler in a program that was linked without -pg.
 *
 * Cargo does not pass a dependency's link flags to the final program, but it does pass its static
 * libraries. Under cargo-gprof's recorder, monstartup and _mcleanup do nothing.
 * From cargo-gprof, under the MIT licence. */

#include <link.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/gmon.h>

extern void __gmon_start__(void) __attribute__((weak));
extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));
extern const char _etext[] __attribute__((visibility("hidden")));

/* Shared by every copy of this file in the program, and read by the clean exit. */
__attribute__((weak, visibility("hidden"))) int gprof_started_without_pg = 0;

__attribute__((no_instrument_function, constructor(101))) static void start(void) {
    unsigned long image = (unsigned long)&__ehdr_start;
    int is_in_executable = image + __ehdr_start.e_phoff == getauxval(AT_PHDR);
    int is_linked_with_pg = __gmon_start__ != NULL;
    /* Cargo sets these for build scripts, whose gmon.out would land among the sources. A script
     * may hand one of them on to its crate's programs. */
    int is_build_script = getenv("CARGO_CFG_TARGET_ARCH") && getenv("NUM_JOBS");
    if (gprof_started_without_pg || !is_in_executable || is_linked_with_pg || is_build_script)
        return;
    gprof_started_without_pg = 1;
    monstartup(image, (unsigned long)_etext);
    atexit(_mcleanup);
}
