/* The way from a trampoline to its handler, and from there to the function, for AArch64.
 *
 * A compiler may rely on a function that it knows to leave registers alone. So of the general ones,
 * only x16 and x17 are changed, as by any veneer. The handlers are built without vector registers. */
#include "detour.h"

#if defined(__aarch64__)

/* The frame has its record, x9 to x15 and x18, and the call. */
#define CALL 80
#define FRAME (CALL + DETOURED_BYTES + 8)

.macro arguments pair, one, call, offset
    \pair x0, x1, [\call, #\offset]
    \pair x2, x3, [\call, #\offset + 16]
    \pair x4, x5, [\call, #\offset + 32]
    \pair x6, x7, [\call, #\offset + 48]
    \one x8, [\call, #\offset + 64]
.endm

.macro temporaries pair
    \pair x9, x10, [sp, #16]
    \pair x11, x12, [sp, #32]
    \pair x13, x14, [sp, #48]
    \pair x15, x18, [sp, #64]
.endm

    .text
    .globl detour_entry, proceed
    .hidden detour_entry, proceed, leave_detour

/* The stack and x30 are as at the function's entry. x17 has the detour. */
    .type detour_entry, %function
    .p2align 4
detour_entry:
    .cfi_startproc
    hint #34 /* bti c */
    stp x29, x30, [sp, #-FRAME]!
    .cfi_def_cfa_offset FRAME
    .cfi_offset x29, -FRAME
    .cfi_offset x30, -FRAME + 8
    mov x29, sp
    temporaries stp
    arguments stp, str, sp, CALL
    stp x17, xzr, [sp, #CALL + DETOURED_DETOUR]
    add x0, sp, #CALL
    ldr x16, [x17, #DETOUR_HANDLER]
    blr x16
    temporaries ldp
    arguments ldp, ldr, sp, CALL
    ldp x17, x16, [sp, #CALL + DETOURED_DETOUR]
    cbz x16, 1f
    ldp x0, x1, [sp, #CALL + DETOURED_RESULTS]
1:  ldp x29, x30, [sp], #FRAME
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    cbz x16, 2f
    ret
2:  ldr x17, [x17, #DETOUR_ORIGINAL]
    br x17
    .cfi_endproc
    .size detour_entry, . - detour_entry

    .type proceed, %function
    .p2align 4
proceed:
    .cfi_startproc
    .cfi_personality 0x1b, leave_detour
    stp x29, x30, [sp, #-32]!
    .cfi_def_cfa_offset 32
    .cfi_offset x29, -32
    .cfi_offset x30, -24
    mov x29, sp
    str x0, [sp, #16]
    mov x16, x0
    arguments ldp, ldr, x16, 0
    ldr x17, [x16, #DETOURED_DETOUR]
    ldr x17, [x17, #DETOUR_ORIGINAL]
    blr x17
    ldr x16, [sp, #16]
    stp x0, x1, [x16, #DETOURED_RESULTS]
    mov x17, #1
    str x17, [x16, #DETOURED_HAS_RUN]
    ldp x29, x30, [sp], #32
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    ret
    .cfi_endproc
    .size proceed, . - proceed

#endif

    .section .note.GNU-stack, "", %progbits
