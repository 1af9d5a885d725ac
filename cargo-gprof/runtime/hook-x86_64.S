/* The counting hooks for x86-64.
 *
 * A hook is called before the callee has used its arguments, so it keeps every register but the
 * flags, and the stack may be misaligned. Its own return address stands for the callee.
 *   mcount      runs after the callee has set up its frame: the caller is at 8(%rbp).
 *   __fentry__  runs first of all: the caller is the next word on the stack.
 * A nested function (GNU C, Fortran) wraps that call in `push %r10` and `pop %r10`. Its static chain
 * is then taken for the caller, which matches no arc, so it is noticed off the common path.
 * One `addq` counts the call, so a signal handler on the same thread cannot lose it. */
#include "layout.h"

#if defined(__x86_64__)

#define POP_R10 0x5a41

/* `caller` is the operand that holds the callee's own return address. */
.macro hook name, caller, if_nested
    .type \name, @function
    .p2align 6
\name:
    .cfi_startproc
    /* In the red zone, which signals spare. */
    mov %rax, -8(%rsp)
    mov %rcx, -16(%rsp)
.Lsaved_\name:
    mov wiped_on_fork + GATE_TABLE_OFFSET(%rip), %rcx
    test %rcx, %rcx
    jz 4f
    mov %fs:(%rcx), %rcx
    imul $HASH_FACTOR, \caller, %rax
    imul (%rsp), %rax
    shr $32, %rax
    and TABLE_MASK(%rcx), %rax
    add %rcx, %rax
1:  mov \caller, %rcx
    cmp %rcx, TABLE_ARCS + ARC_CALLER(%rax)
    jne 3f
    mov (%rsp), %rcx
    cmp %rcx, TABLE_ARCS + ARC_CALLEE(%rax)
    jne 3f
    addq $1, TABLE_ARCS + ARC_CALLS(%rax)
2:  mov -8(%rsp), %rax
    mov -16(%rsp), %rcx
    ret
3:  cmpq $0, TABLE_ARCS + ARC_CALLEE(%rax)
    lea ARC_SIZE(%rax), %rax
    jne 1b
4:  cmpl $HOOK_OFF, wiped_on_fork + GATE_MODE(%rip)
    je 2b
.ifnb \if_nested
    mov (%rsp), %rcx
    cmpw $POP_R10, (%rcx)
    je .Lsaved_\if_nested
.endif
    mov \caller, %rax
    mov (%rsp), %rcx
    sub $16, %rsp
    .cfi_adjust_cfa_offset 16
    call call_count_slowly
    add $16, %rsp
    .cfi_adjust_cfa_offset -16
    jmp 2b
    .cfi_endproc
    .size \name, . - \name
.endm

    .text
    .globl mcount, __fentry__
    hook mcount, 8(%rbp)
    hook __fentry__, 8(%rsp), nested_fentry
    hook nested_fentry, 16(%rsp)

    .globl _mcount
    .type _mcount, @function
    .set _mcount, mcount

/* count_slowly(%rax, %rcx). The C files are built without vector registers. */
    .type call_count_slowly, @function
call_count_slowly:
    .cfi_startproc
    push %rbp
    .cfi_adjust_cfa_offset 8
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    .irp register, rdx, rsi, rdi, r8, r9, r10, r11
    push %\register
    .endr
    and $-16, %rsp
    mov %rax, %rdi
    mov %rcx, %rsi
    call count_slowly
    lea -56(%rbp), %rsp
    .irp register, r11, r10, r9, r8, rdi, rsi, rdx
    pop %\register
    .endr
    pop %rbp
    .cfi_def_cfa %rsp, 8
    ret
    .cfi_endproc
    .size call_count_slowly, . - call_count_slowly

#endif

    .section .note.GNU-stack, "", %progbits
