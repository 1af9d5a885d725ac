/* What the kernel calls in place of a handler that has SA_ONSTACK. See handlers.c.
 *
 * It ends by jumping to that handler, with the stack and the registers as the kernel leaves them.
 * A sanitizer calls it as a plain function, which shows in that no signal frame is on top. */
    .text
    .globl relay_signal
    .hidden relay_signal
    .type relay_signal, %function
    .p2align 4

#if defined(__x86_64__)

/* Gives %rdi and %rcx to a C function, and keeps the handler's arguments. */
.macro call_c function
    .irp register, rdi, rsi, rdx
    push %\register
    .cfi_adjust_cfa_offset 8
    .endr
    mov %rcx, %rsi
    call \function
    .irp register, rdx, rsi, rdi
    pop %\register
    .cfi_adjust_cfa_offset -8
    .endr
.endm

relay_signal:
    .cfi_startproc
    xor %ecx, %ecx
    lea 8(%rsp), %rax
    cmp %rax, %rdx
    jne 1f
    mov %rdx, %rcx
    call_c move_signal_frame
    add %rax, %rsp
    add %rax, %rsi
    add %rax, %rdx
    mov %rdx, %rcx
1:  call_c begin_handler
    mov %rax, %r11
    xor %eax, %eax
    jmp *%r11

#else

/* Gives x0 and x3 to a C function, keeps the handler's arguments, and leaves the result in x16. */
.macro call_c function
    stp x0, x1, [sp, #-32]!
    .cfi_def_cfa_offset 32
    stp x2, x30, [sp, #16]
    .cfi_offset x30, -8
    mov x1, x3
    bl \function
    mov x16, x0
    ldp x2, x30, [sp, #16]
    ldp x0, x1, [sp], #32
    .cfi_def_cfa_offset 0
    .cfi_restore x30
.endm

relay_signal:
    .cfi_startproc
    mov x3, #0
    cmp sp, x1
    b.ne 1f
    mov x3, x2
    call_c move_signal_frame
    add sp, sp, x16
    add x29, x29, x16
    add x1, x1, x16
    add x2, x2, x16
    mov x3, x2
1:  call_c begin_handler
    br x16

#endif
    .cfi_endproc
    .size relay_signal, . - relay_signal

    .section .note.GNU-stack, "", %progbits
