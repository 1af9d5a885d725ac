/* The thunks that calls into libraries pass through, for AArch64.
 *
 * The library finds the arguments, the stack and the return address that the caller left, and the
 * loader finds in x16 which slot to bind. Only x9 to x15, x17 and the flags are changed. They are
 * part of our file, so they need no executable memory and have unwind rules. */
#include "../layout.h"

#if defined(__aarch64__)

    .text
    .globl thunks
    .hidden thunks, thunk_targets, count_arc
    .type thunks, %function
    .p2align 6
thunks:
    .cfi_startproc
    .rept MOST_THUNKS
    /* An address within the thunk stands for the callee. */
    adr x9, . + 4
    b 1f
    .fill THUNK_BYTES - 8, 1, 0
    .endr

1:  stp x29, x30, [sp, #-32]!
    .cfi_def_cfa_offset 32
    .cfi_offset x29, -32
    .cfi_offset x30, -24
    mov x29, sp
    stp x9, x16, [sp, #16]
    mov x10, x30
    bl count_arc
    ldp x9, x16, [sp, #16]
    ldp x29, x30, [sp], #32
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    adr x10, thunks
    sub x9, x9, x10
    lsr x9, x9, #THUNK_SHIFT
    adrp x10, thunk_targets
    add x10, x10, #:lo12:thunk_targets
    ldr x17, [x10, x9, lsl #3]
    br x17
    .cfi_endproc
    .size thunks, . - thunks

#endif

    .section .note.GNU-stack, "", %progbits
