/* The guard for AArch64. A trampoline calls it in place of an `svc`, having pushed x29 and x30.
 *
 * Like that instruction, it changes only x0. To an unwinder it is a function that the instruction
 * has called, with the return address in x16, since the caller's own may still be in x30. */
#include "frame.h"

#if defined(__aarch64__)
#include <sys/syscall.h>

#define SAVED CALL_BYTES
#define LINK (SAVED + 144)
#define FRAME (LINK + 16)
#define SIG_UNBLOCK 1

/* DW_CFA_expression: the return address is the first word of the trampoline. */
#define RETURN_ADDRESS_BY_X30 .cfi_escape 0x10, 16, 2, 0x8e, 0x80 - TRAMPOLINE_AFTER

.macro each_register move
    \move x1, x2, [sp, #SAVED]
    \move x3, x4, [sp, #SAVED + 16]
    \move x5, x6, [sp, #SAVED + 32]
    \move x7, x8, [sp, #SAVED + 48]
    \move x9, x10, [sp, #SAVED + 64]
    \move x11, x12, [sp, #SAVED + 80]
    \move x13, x14, [sp, #SAVED + 96]
    \move x15, x16, [sp, #SAVED + 112]
    \move x17, x18, [sp, #SAVED + 128]
.endm

.macro each_argument move
    \move x0, x1, [sp, #CALL_ARGUMENTS]
    \move x2, x3, [sp, #CALL_ARGUMENTS + 16]
    \move x4, x5, [sp, #CALL_ARGUMENTS + 32]
.endm

    .text
    .globl system_call_guard, guarded_call, guarded_instruction, guarded_call_end
    .hidden system_call_guard, guarded_call, guarded_instruction, guarded_call_end
    .type system_call_guard, %function
    .p2align 4
system_call_guard:
    .cfi_startproc
    .cfi_return_column 16
    .cfi_def_cfa_offset 16
    .cfi_offset 30, -8
    RETURN_ADDRESS_BY_X30
    hint 34 /* bti c */
    sub sp, sp, #FRAME
    .cfi_adjust_cfa_offset FRAME
    each_register stp
    each_argument stp
    stp x8, x0, [sp, #CALL_NUMBER]
    mrs x9, nzcv
    stp x30, x9, [sp, #LINK]
    ldur x9, [x30, #-TRAMPOLINE_AFTER]
    add x10, sp, #FRAME + 16
    stp x9, x10, [sp, #CALL_PC]
    .cfi_offset 16, CALL_PC - FRAME - 16
    ldr x9, [sp, #FRAME + 8]
    stp x29, x9, [sp, #CALL_FP]
    mov x0, sp
    bl before_call
    str w0, [sp, #CALL_WAY]
    cmp w0, #WAY_CALL
    b.lo 2f

    /* A cancellation that comes between here and the call sends the thread back here. */
guarded_call:
    adrp x9, any_cancellation_waits
    ldrb w9, [x9, :lo12:any_cancellation_waits]
    cbz w9, 1f
    adrp x9, :gottprel:cancellation_waits
    ldr x9, [x9, :gottprel_lo12:cancellation_waits]
    mrs x10, tpidr_el0
    ldrb w9, [x10, x9]
    cbz w9, 1f
    mov x0, sp
    bl offer_cancellation
    b guarded_call
1:  each_argument ldp
    ldr x8, [sp, #CALL_NUMBER]
guarded_instruction:
    svc 0
    str x0, [sp, #CALL_RESULT]
    ldr w9, [sp, #CALL_WAY]
    cmp w9, #WAY_CALL_AND_RELEASE
    b.ne 2f
    adrp x9, guards_are_filtered
    ldrb w9, [x9, :lo12:guards_are_filtered]
    cbnz w9, 2f
    mov x0, #SIG_UNBLOCK
    adr x1, timer_signal_mask
    mov x2, #0
    mov x3, #8
    mov x8, #SYS_rt_sigprocmask
    svc 0
2:  ldr x0, [sp, #CALL_RESULT]
guarded_call_end:

    ldp x30, x9, [sp, #LINK]
    RETURN_ADDRESS_BY_X30
    msr nzcv, x9
    ldr w9, [sp, #CALL_WAY]
    sub w9, w9, #WAY_IN_PLACE
    cbz w9, 3f
    each_register ldp
    .cfi_remember_state
    add sp, sp, #FRAME
    .cfi_adjust_cfa_offset -FRAME
    ret
    .cfi_restore_state
3:  each_register ldp
    add sp, sp, #FRAME
    .cfi_adjust_cfa_offset -FRAME
    add x30, x30, #TRAMPOLINE_IN_PLACE - TRAMPOLINE_AFTER
    .cfi_undefined 16
    ret
    .cfi_endproc
    .size system_call_guard, . - system_call_guard

    .p2align 3
timer_signal_mask:
    .quad 1 << (TIMER_SIGNAL - 1)

#endif

    .section .note.GNU-stack, "", %progbits
