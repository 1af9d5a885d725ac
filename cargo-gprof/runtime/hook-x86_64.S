/* The counting hooks for x86-64.
 *
 * A hook is called before the callee has used its arguments, so it keeps every register but the
 * flags, and the stack may be misaligned. Its own return address stands for the callee.
 *   mcount      runs after the callee has set up its frame: the caller is at 8(%rbp).
 *   __fentry__  runs first of all: the caller is the next word on the stack.
 * One `incq` counts the call, so a signal handler on the same thread cannot lose it. */
#include "layout.h"

#if defined(__x86_64__)

.macro save register
    push \register
    .cfi_adjust_cfa_offset 8
.endm

.macro restore register
    pop \register
    .cfi_adjust_cfa_offset -8
.endm

/* `caller` is an operand that holds once two registers are saved. */
.macro hook name, caller
    .globl \name
    .type \name, @function
    .p2align 6
\name:
    .cfi_startproc
    save %rax
    save %rcx
    /* First, since the loader may call us before it has relocated us. */
    cmpl $HOOK_COUNTING, wiped_on_fork(%rip)
    jne 4f
    mov this_table@gottpoff(%rip), %rcx
    mov %fs:(%rcx), %rcx
    test %rcx, %rcx
    jz 5f
    mov \caller, %rax
    shl $HASH_SHIFT, %rax
    add 16(%rsp), %rax
    imul hash_factor(%rip), %rax
    shr $32, %rax
    and TABLE_MASK(%rcx), %rax
    add %rcx, %rax
1:  mov \caller, %rcx
    cmp %rcx, TABLE_ARCS + ARC_CALLER(%rax)
    jne 3f
    mov 16(%rsp), %rcx
    cmp %rcx, TABLE_ARCS + ARC_CALLEE(%rax)
    jne 3f
    incq TABLE_ARCS + ARC_CALLS(%rax)
2:  .cfi_remember_state
    restore %rcx
    restore %rax
    ret
    .cfi_restore_state
3:  cmpq $0, TABLE_ARCS + ARC_CALLEE(%rax)
    lea ARC_SIZE(%rax), %rax
    jne 1b
4:  cmpl $HOOK_OFF, wiped_on_fork(%rip)
    je 2b
5:  mov \caller, %rax
    mov 16(%rsp), %rcx
    call call_count_slowly
    jmp 2b
    .cfi_endproc
    .size \name, . - \name
.endm

    .text
    hook mcount, 8(%rbp)
    hook __fentry__, 24(%rsp)

    .globl _mcount
    .type _mcount, @function
    .set _mcount, mcount

/* count_slowly(%rax, %rcx). The C files are built without vector registers. */
    .type call_count_slowly, @function
call_count_slowly:
    .cfi_startproc
    save %rbp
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

    .section .rodata
    .p2align 3
hash_factor:
    .quad HASH_FACTOR

#endif

    .section .note.GNU-stack, "", %progbits
