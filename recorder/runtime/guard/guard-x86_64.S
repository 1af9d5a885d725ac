/* The guard for x86-64. A trampoline jumps here in place of a `syscall`, with its address in %r11.
 *
 * Like that instruction, it changes only %rax, %rcx and %r11, and keeps the flags and the red zone.
 * To an unwinder it is a function that the instruction has called. */
#include "frame.h"

#if defined(__x86_64__)
#include <sys/syscall.h>

#define RED_ZONE 128
#define SAVED CALL_BYTES
#define FLAGS (SAVED + 48)
#define FRAME (FLAGS + 8 + RED_ZONE)
#define SIG_UNBLOCK 1

/* DW_CFA_expression: the return address is the first word of the trampoline. */
#define RETURN_ADDRESS_AT_R11 .cfi_escape 0x10, 16, 2, 0x7b, 0

.macro store_arguments at
    mov %rdi, \at(%rsp)
    mov %rsi, \at + 8(%rsp)
    mov %rdx, \at + 16(%rsp)
    mov %r10, \at + 24(%rsp)
    mov %r8, \at + 32(%rsp)
    mov %r9, \at + 40(%rsp)
.endm

.macro load_arguments at
    mov \at(%rsp), %rdi
    mov \at + 8(%rsp), %rsi
    mov \at + 16(%rsp), %rdx
    mov \at + 24(%rsp), %r10
    mov \at + 32(%rsp), %r8
    mov \at + 40(%rsp), %r9
.endm

    .text
    .globl system_call_guard, guarded_call, guarded_instruction, guarded_call_end
    .hidden system_call_guard, guarded_call, guarded_instruction, guarded_call_end
    .type system_call_guard, @function
    .p2align 4
system_call_guard:
    .cfi_startproc
    .cfi_def_cfa_offset 0
    RETURN_ADDRESS_AT_R11
    mov %rsp, %rcx
    lea -RED_ZONE(%rsp), %rsp
    .cfi_def_cfa_offset RED_ZONE
    pushfq
    .cfi_adjust_cfa_offset 8
    sub $FLAGS, %rsp
    .cfi_def_cfa_offset FRAME
    mov %rcx, CALL_PC + 8(%rsp)
    mov (%r11), %rcx
    mov %rcx, CALL_PC(%rsp)
    .cfi_offset %rip, CALL_PC - FRAME
    mov %rbp, CALL_FP(%rsp)
    mov %r11, CALL_LR(%rsp)
    mov %rax, CALL_NUMBER(%rsp)
    mov %rax, CALL_RESULT(%rsp)
    store_arguments SAVED
    store_arguments CALL_ARGUMENTS
    mov %rsp, %rdi
    call before_call
    mov %eax, CALL_WAY(%rsp)
    cmp $WAY_CALL, %eax
    jb 2f

    /* A cancellation that comes between here and the call sends the thread back here. */
guarded_call:
    cmpb $0, any_cancellation_waits(%rip)
    je 1f
    mov cancellation_waits@gottpoff(%rip), %rax
    cmpb $0, %fs:(%rax)
    je 1f
    mov %rsp, %rdi
    call offer_cancellation
    jmp guarded_call
1:  load_arguments CALL_ARGUMENTS
    mov CALL_NUMBER(%rsp), %rax
guarded_instruction:
    syscall
    mov %rax, CALL_RESULT(%rsp)
    cmpl $WAY_CALL_AND_RELEASE, CALL_WAY(%rsp)
    jne 2f
    cmpb $0, guards_are_filtered(%rip)
    jne 2f
    mov $SIG_UNBLOCK, %edi
    lea timer_signal_mask(%rip), %rsi
    xor %edx, %edx
    mov $8, %r10d
    mov $SYS_rt_sigprocmask, %eax
    syscall
2:  mov CALL_RESULT(%rsp), %rax
guarded_call_end:

    load_arguments SAVED
    mov CALL_LR(%rsp), %r11
    RETURN_ADDRESS_AT_R11
    lea TRAMPOLINE_AFTER(%r11), %rcx
    cmpl $WAY_IN_PLACE, CALL_WAY(%rsp)
    jne 3f
    lea TRAMPOLINE_IN_PLACE(%r11), %rcx
3:  add $FLAGS, %rsp
    .cfi_adjust_cfa_offset -FLAGS
    popfq
    .cfi_adjust_cfa_offset -8
    lea RED_ZONE(%rsp), %rsp
    .cfi_def_cfa_offset 0
    jmp *%rcx
    .cfi_endproc
    .size system_call_guard, . - system_call_guard

    .section .rodata
    .p2align 3
timer_signal_mask:
    .quad 1 << (TIMER_SIGNAL - 1)

#endif

    .section .note.GNU-stack, "", %progbits
