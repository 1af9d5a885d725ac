/* The way from a trampoline to its handler, and from there to the function, for x86-64.
 *
 * A compiler may rely on a function that it knows to leave registers alone. So each of the general
 * ones comes out as it would have without us. The handlers are built without vector registers. */
#include "detour.h"

#if defined(__x86_64__)

/* With their places in `arguments`. */
.macro each_register do, call
    \do rsi, 8, \call
    \do rdx, 16, \call
    \do rcx, 24, \call
    \do r8, 32, \call
    \do r9, 40, \call
    \do r10, 48, \call
    \do rax, 56, \call
    \do rdi, 0, \call
.endm

.macro store register, offset, call
    mov %\register, \offset(\call)
.endm

.macro load register, offset, call
    mov \offset(\call), %\register
.endm

    .text
    .globl detour_entry, proceed
    .hidden detour_entry, proceed, leave_detour

/* The stack is as at the function's entry. %r11 has the detour, and its own value is at -16(%rsp). */
    .type detour_entry, @function
    .p2align 4
detour_entry:
    .cfi_startproc
    push %rbp
    .cfi_adjust_cfa_offset 8
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    sub $DETOURED_BYTES + 16, %rsp
    and $-16, %rsp
    each_register store, %rsp
    mov %r11, DETOURED_DETOUR(%rsp)
    movq $0, DETOURED_HAS_RUN(%rsp)
    mov %rsp, %rdi
    call *DETOUR_HANDLER(%r11)
    each_register load, %rsp
    cmpq $0, DETOURED_HAS_RUN(%rsp)
    je 1f
    mov -8(%rbp), %r11
    mov DETOURED_RESULTS(%rsp), %rax
    mov DETOURED_RESULTS + 8(%rsp), %rdx
    .cfi_remember_state
    leave
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
    ret
    .cfi_restore_state
1:  mov DETOURED_DETOUR(%rsp), %r11
    mov DETOUR_ORIGINAL(%r11), %r11
    mov %r11, -16(%rbp)
    mov -8(%rbp), %r11
    leave
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
    /* In the red zone, which signals spare. */
    jmp *-24(%rsp)
    .cfi_endproc
    .size detour_entry, . - detour_entry

    .type proceed, @function
    .p2align 4
proceed:
    .cfi_startproc
    .cfi_personality 0x1b, leave_detour
    push %rbx
    .cfi_adjust_cfa_offset 8
    .cfi_offset %rbx, -16
    mov %rdi, %rbx
    mov DETOURED_DETOUR(%rbx), %r11
    each_register load, %rbx
    call *DETOUR_ORIGINAL(%r11)
    mov %rax, DETOURED_RESULTS(%rbx)
    mov %rdx, DETOURED_RESULTS + 8(%rbx)
    movq $1, DETOURED_HAS_RUN(%rbx)
    pop %rbx
    .cfi_adjust_cfa_offset -8
    .cfi_restore %rbx
    ret
    .cfi_endproc
    .size proceed, . - proceed

#endif

    .section .note.GNU-stack, "", %progbits
