/* The thunks that calls into libraries pass through, for x86-64.
 *
 * Each is a function as `-pg -mfentry` would compile it, which only jumps on. So the hook counts it
 * like any other, and the library finds the registers, the stack and the return address that the
 * caller left. They are part of our file, so they need no executable memory and have unwind rules. */
#include "../layout.h"

#if defined(__x86_64__)

    .text
    .globl thunks
    .hidden thunks, thunk_targets
    .type thunks, @function
    .p2align 6
thunks:
    .cfi_startproc
    .set .Ltarget, 0
    .rept MOST_THUNKS
    call __fentry__
    jmp *thunk_targets + .Ltarget(%rip)
    .fill THUNK_BYTES - 11, 1, 0xcc
    .set .Ltarget, .Ltarget + 8
    .endr
    .cfi_endproc
    .size thunks, . - thunks

#endif

    .section .note.GNU-stack, "", %progbits
