/* The way into a timed function and back out of it, for x86-64.
 *
 * The caller's return address is popped and the function is called anew, so it finds its arguments on
 * the stack where they were. Every `ret` still matches a `call`, for the branch predictor and for a
 * shadow stack. All registers but the flags pass through, in both directions.
 *
 * That leaves two frames of no size: the thunk's, and above it one with a personality routine. Unwinders
 * tell frames apart by their addresses, libgcc by the CFA and LLVM's by the stack pointer, and abort if
 * a personality routine passes on at the handler's address. So each frame claims two bytes. */
#include "../detour/detour.h"

#if defined(__x86_64__)

/* Places in the red zone, which signals spare, from the caller's stack pointer. */
#define THUNK -32
#define FUNCTION -40

/* Places in a thunk: of its `call` and its `jmp`, and of the distances that its unwind rules read. */
#define AT_CALL 4
#define AT_JUMP 14
#define TO_RETURN_ADDRESS 10
#define TO_OUTER_FRAME 28

/* DWARF's operations and register numbers. */
#define DEF_CFA_EXPRESSION 0x0f
#define EXPRESSION 0x10
#define VAL_EXPRESSION 0x16
#define LITERAL(number) (0x30 + number)
#define REGISTER(number, offset) (0x70 + number), ((offset) & 0x7f)
#define DUP 0x12
#define AND 0x1a
#define NOT 0x20
#define PLUS 0x22
#define SHL 0x24
#define LESS 0x2d
#define NOT_LESS 0x2a
#define READ_4_BYTES 0x94, 4
#define RSP 7
#define R11 11
#define RIP 16
#define PLACE_IN_THUNK REGISTER(RIP, 0), LITERAL(RETURN_THUNK_BYTES - 1), AND
/* What the distance at `place` leads to. It takes 13 bytes. */
#define FOLLOW(place) \
    REGISTER(RIP, 0), LITERAL(RETURN_THUNK_BYTES - 1), NOT, AND, LITERAL(place), PLUS, DUP, READ_4_BYTES, PLUS, LITERAL(4), PLUS

/* The C files are built without vector registers, and need no aligned stack. */
.macro push_each registers:vararg
    .irp register, \registers
    push %\register
    .cfi_adjust_cfa_offset 8
    .endr
.endm

.macro pop_each registers:vararg
    .irp register, \registers
    pop %\register
    .cfi_adjust_cfa_offset -8
    .endr
.endm

    .text
    .globl timed_entry, return_thunks
    .hidden timed_entry, return_thunks, return_addresses, begin_call, end_call, unwind_call

    .type return_thunks, @function
    .balign RETURN_THUNK_BYTES
return_thunks:
    .cfi_startproc
    /* The first instruction and the last have one more word on the stack. */
    .cfi_escape DEF_CFA_EXPRESSION, 18, REGISTER(RSP, 2), PLACE_IN_THUNK, LITERAL(AT_CALL), LESS, \
        PLACE_IN_THUNK, LITERAL(AT_JUMP), NOT_LESS, PLUS, LITERAL(3), SHL, PLUS
    .cfi_escape VAL_EXPRESSION, RIP, 13, FOLLOW(TO_OUTER_FRAME)
    .cfi_escape EXPRESSION, R11, 13, FOLLOW(TO_RETURN_ADDRESS)
    .set .Laddress, 0
    .rept MOST_RETURN_THUNKS
0:  add $8, %rsp
    call *FUNCTION(%rsp)
    push return_addresses + .Laddress(%rip)
    .byte 0xe9 /* jmp */
    .long timed_return - (. + 4)
    .org 0b + TO_OUTER_FRAME, 0xcc
    .long .Lfrom_thunk - (. + 4)
    .set .Laddress, .Laddress + 8
    .endr
    .cfi_endproc
    .size return_thunks, . - return_thunks

/* The stack is as at the function's entry. %r11 has the detour, and its own value is at -16(%rsp). */
    .type timed_entry, @function
    .p2align 4
timed_entry:
    .cfi_startproc
    sub $24, %rsp
    .cfi_adjust_cfa_offset 24
    push DETOUR_ORIGINAL(%r11)
    .cfi_adjust_cfa_offset 8
    push_each rax, rcx, rdx, rsi, rdi, r8, r9, r10
    mov %r11, %rdi
    lea 96(%rsp), %rsi
    call begin_call
    mov %rax, 104 + THUNK(%rsp)
    pop_each r10, r9, r8, rdi, rsi, rdx, rcx, rax
    mov 16(%rsp), %r11
    add $32, %rsp
    .cfi_adjust_cfa_offset -32
    cmpq $0, 8 + THUNK(%rsp)
    jne 1f
    jmp *8 + FUNCTION(%rsp)
1:  add $8, %rsp
    .cfi_adjust_cfa_offset -8
    /* call *THUNK(%rsp). Unwinders look a return address up by the byte before it. */
    .byte 0xff, 0x54, 0x24
    .cfi_offset %rip, -8
    .cfi_endproc
    .cfi_startproc
    .cfi_personality 0x1b, unwind_call
    .cfi_def_cfa_offset 2
    .cfi_escape VAL_EXPRESSION, RSP, 2, REGISTER(RSP, -2)
    .cfi_register %rip, %r11
    .byte THUNK
    .cfi_endproc
    .cfi_startproc
.Lfrom_thunk:
    ret
    .cfi_endproc
    .size timed_entry, . - timed_entry

/* The caller's return address is back in its place. */
    .type timed_return, @function
    .p2align 4
timed_return:
    .cfi_startproc
    push_each rax, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
    lea .Lfrom_thunk(%rip), %rax
    mov %rax, 72(%rsp)
    lea 80(%rsp), %rdi
    call end_call
    pop_each r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
    ret
    .cfi_endproc
    .size timed_return, . - timed_return

#endif

    .section .note.GNU-stack, "", %progbits
