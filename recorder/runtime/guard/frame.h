/* What the guard's assembly and its C know of each other. */
#pragma once

/* Offsets in `struct guarded_call`. */
#define CALL_PC 0
#define CALL_FP 16
#define CALL_LR 24
#define CALL_NUMBER 32
#define CALL_RESULT 40
#define CALL_ARGUMENTS 48
#define CALL_WAY 96
#define CALL_BYTES 144

/* What is left for the guard to do. */
#define WAY_NOTHING 0
/* Leave the call to the trampoline, since it changes the stack. */
#define WAY_IN_PLACE 1
#define WAY_CALL 2
#define WAY_CALL_AND_RELEASE 3

/* glibc keeps this signal to change every thread's user with. As with SAMPLE_SIGNAL, the program can
 * neither block it, reset it nor wait for it. */
#define TIMER_SIGNAL 33

/* Offsets in a trampoline: where the guard goes back to, for the call to be made there or not. */
#if defined(__x86_64__)
#define TRAMPOLINE_IN_PLACE 41
#define TRAMPOLINE_AFTER 43
#else
#define TRAMPOLINE_AFTER 28
#define TRAMPOLINE_IN_PLACE 36
#endif
