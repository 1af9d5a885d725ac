/* Hears of an exception that passes through `proceed`. It needs nothing of the unwinder's. */
#include "detour.h"

/* From the Itanium C++ ABI. */
enum { CLEANUP_PHASE = 2, CONTINUE_UNWINDING = 8 };

struct detour_user detour_users[DETOUR_PURPOSES];

/* The personality routine of `proceed`. */
int leave_detour(int version, int actions) {
    (void)version;
    for (int purpose = 0; actions & CLEANUP_PHASE && purpose < DETOUR_PURPOSES; purpose++)
        if (detour_users[purpose].unwinding) detour_users[purpose].unwinding();
    return CONTINUE_UNWINDING;
}
