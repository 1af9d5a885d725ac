/* Replaces glibc's profiling runtime. */
#include "../count/count.h"

static void set_pause(void *is_paused) {
    process.paused = *(const bool *)is_paused;
    if (process.paused) ADD(control->pauses, 1), keep_checks();
    update_hook_mode();
}

EXPORT void moncontrol(int on) {
    if (control) run_locked(set_pause, &(bool){!on});
}

/* With these three replaced, glibc's profiler never starts its timer or writes its file. */

EXPORT void __monstartup(unsigned long low, unsigned long high) {
    (void)low, (void)high;
    if (process.paused) moncontrol(1);
}

EXPORT void monstartup(unsigned long, unsigned long) __attribute__((alias("__monstartup")));

EXPORT void _mcleanup(void) {}
