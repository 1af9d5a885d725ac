/* Replaces glibc's profiling runtime. */
#include "../count/count.h"

EXPORT void moncontrol(int on) {
    if (!control) return;
    u64 mask = enter();
    if (!on) ADD(control->pauses, 1);
    process.paused = !on;
    update_hook_mode();
    leave(mask);
}

/* With these three replaced, glibc's profiler never starts its timer or writes its file. */

EXPORT void __monstartup(unsigned long low, unsigned long high) {
    (void)low, (void)high;
    if (process.paused) moncontrol(1);
}

EXPORT void monstartup(unsigned long, unsigned long) __attribute__((alias("__monstartup")));

EXPORT void _mcleanup(void) {}
