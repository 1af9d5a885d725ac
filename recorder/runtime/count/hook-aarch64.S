/* The counting hook for AArch64.
 *
 * It is called once the callee has set up its frame record, and x30 stands for the callee. gcc
 * passes the caller in x0 and clang does not, so both are served from that record. Only x9 to x17
 * and the flags are changed. The count goes up in an exclusive pair, which starts again if a
 * signal handler has run in between. */
#include "../layout.h"

#if defined(__aarch64__)

    .text
    .globl _mcount, mcount
    .type _mcount, %function
    .type mcount, %function
    .p2align 6
_mcount:
mcount:
    .cfi_startproc
    /* x9: the callee. x10: the caller, without its pointer authentication code. */
    mov x9, x30
    .cfi_register x30, x9
    ldr x30, [x29, #8]
    hint #7 /* xpaclri */
    mov x10, x30
    mov x30, x9
    .cfi_restore x30
    /* The thunks of library calls come in here. */
    .globl count_arc
    .hidden count_arc
count_arc:
    adrp x14, wiped_on_fork
    ldr x11, [x14, #:lo12:wiped_on_fork + GATE_TABLE_OFFSET]
    cbz x11, 4f
    mrs x12, tpidr_el0
    ldr x11, [x12, x11]
    ldr x12, =HASH_FACTOR
    mul x12, x12, x10
    mul x12, x12, x9
    ldr x13, [x11, #TABLE_MASK]
    and x12, x13, x12, lsr #32
    add x11, x11, x12
    add x11, x11, #TABLE_ARCS
1:  ldp x12, x13, [x11, #ARC_CALLER]
    cmp x12, x10
    ccmp x13, x9, #0, eq
    b.ne 3f
    add x11, x11, #ARC_CALLS
2:  ldxr x12, [x11]
    add x12, x12, #1
    stxr w13, x12, [x11]
    cbnz w13, 2b
    ret
3:  add x11, x11, #ARC_SIZE
    cbnz x13, 1b
4:  ldr w11, [x14, #:lo12:wiped_on_fork + GATE_MODE]
    cmp w11, #HOOK_OFF
    b.ne 5f
    ret

    /* The C files are built without vector registers. */
5:  stp x29, x30, [sp, #-96]!
    .cfi_def_cfa_offset 96
    .cfi_offset x29, -96
    .cfi_offset x30, -88
    mov x29, sp
    stp x0, x1, [sp, #16]
    stp x2, x3, [sp, #32]
    stp x4, x5, [sp, #48]
    stp x6, x7, [sp, #64]
    stp x8, x18, [sp, #80]
    mov x0, x10
    mov x1, x9
    bl count_slowly
    ldp x0, x1, [sp, #16]
    ldp x2, x3, [sp, #32]
    ldp x4, x5, [sp, #48]
    ldp x6, x7, [sp, #64]
    ldp x8, x18, [sp, #80]
    ldp x29, x30, [sp], #96
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    ret
    .cfi_endproc
    .size _mcount, . - _mcount
    .size mcount, . - mcount

#endif

    .section .note.GNU-stack, "", %progbits
