/* The counting hooks for x86-64.
 *
 * A hook is called before the callee has used its arguments, so it keeps every register but the
 * flags, and the stack may be misaligned. Its own return address stands for the callee.
 *   mcount      runs after the callee has set up its frame: the caller is at 8(%rbp).
 *   __fentry__  runs first of all: the caller is the next word on the stack.
 * A nested function (GNU C, Fortran) wraps that call in `push %r10` and `pop %r10`. Its static chain
 * is then taken for the caller, which matches no arc, so it is noticed off the common path.
 * One `addq` counts the call, so a signal handler on the same thread cannot lose it. */
#include "../layout.h"

#if defined(__x86_64__)

#define POP_R10 0x5a41

/* Calls a C function with %rax and %rcx, and keeps the red zone. */
.macro call_c function
    sub $16, %rsp
    .cfi_adjust_cfa_offset 16
    call call_\function
    add $16, %rsp
    .cfi_adjust_cfa_offset -16
.endm

/* `caller` is the operand that holds the callee's own return address. A hook for stubs returns to
 * a jump into the callee, whose target stands for that. */
.macro hook name, caller, if_nested, callee=(%rsp), is_for_stubs=0
    .type \name, @function
    .p2align 6
\name:
    .cfi_startproc
    /* In the red zone, which signals spare. */
    mov %rax, -8(%rsp)
    mov %rcx, -16(%rsp)
.if \is_for_stubs
    mov (%rsp), %rax
    movslq 1(%rax), %rcx
    lea 5(%rax, %rcx), %rax
    mov %rax, \callee
.endif
.Lsaved_\name:
    mov wiped_on_fork + GATE_TABLE_OFFSET(%rip), %rcx
    test %rcx, %rcx
    jz 4f
    mov %fs:(%rcx), %rcx
    imul $HASH_FACTOR, \caller, %rax
    imul \callee, %rax
    shr $32, %rax
    and TABLE_MASK(%rcx), %rax
    add %rcx, %rax
1:  mov \caller, %rcx
    cmp %rcx, TABLE_ARCS + ARC_CALLER(%rax)
    jne 3f
    mov \callee, %rcx
    cmp %rcx, TABLE_ARCS + ARC_CALLEE(%rax)
    jne 3f
    addq $1, TABLE_ARCS + ARC_CALLS(%rax)
    cmpb $0, TABLE_ARCS + ARC_CALLS(%rax)
    je 5f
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
    mov \callee, %rcx
    call_c count_slowly
    jmp 2b
5:  add $TABLE_ARCS, %rax
    call_c note_warm_arc
    jmp 2b
    .cfi_endproc
    .size \name, . - \name
.endm

    .text
    .globl mcount, __fentry__
    hook mcount, 8(%rbp)
    hook __fentry__, 8(%rsp), nested_fentry
    hook nested_fentry, 16(%rsp)

/* What an entry stub calls when it cannot count. */
    .globl missed_mcount, missed_fentry
    .hidden missed_mcount, missed_fentry
    hook missed_mcount, 8(%rbp), callee=-24(%rsp), is_for_stubs=1
    hook missed_fentry, 8(%rsp), callee=-24(%rsp), is_for_stubs=1

/* Never run. The command unwinds a stub as if it were at one of these. */
    .globl stub_without_frame, stub_with_frame
    .hidden stub_without_frame, stub_with_frame
    .cfi_startproc
stub_without_frame:
    ud2
    .cfi_def_cfa %rbp, 16
    .cfi_offset %rbp, -16
stub_with_frame:
    ud2
    .cfi_endproc

    .globl _mcount
    .type _mcount, @function
    .set _mcount, mcount

/* The C files are built without vector registers. */
.macro keeping_registers function
    .type call_\function, @function
call_\function:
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
    call \function
    lea -56(%rbp), %rsp
    .irp register, r11, r10, r9, r8, rdi, rsi, rdx
    pop %\register
    .endr
    pop %rbp
    .cfi_def_cfa %rsp, 8
    ret
    .cfi_endproc
    .size call_\function, . - call_\function
.endm

    keeping_registers count_slowly
    keeping_registers note_warm_arc

#endif

    .section .note.GNU-stack, "", %progbits
