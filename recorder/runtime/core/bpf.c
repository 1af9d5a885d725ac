/* Runs a seccomp filter as the kernel would. Its instructions are classic BPF, as in seccomp(2). */
#include <linux/filter.h>
#include <linux/seccomp.h>

#include "core.h"

typedef u32 word __attribute__((may_alias));

static u32 calculate(u16 operation, u32 left, u32 right) {
    switch (operation) {
    case BPF_ADD: return left + right;
    case BPF_SUB: return left - right;
    case BPF_MUL: return left * right;
    case BPF_DIV: return left / right;
    case BPF_OR: return left | right;
    case BPF_AND: return left & right;
    case BPF_XOR: return left ^ right;
    case BPF_LSH: return left << (right & 31);
    case BPF_RSH: return left >> (right & 31);
    default: return -left;
    }
}

static u32 jump_distance(const struct sock_filter *jump, u32 left, u32 right) {
    switch (BPF_OP(jump->code)) {
    case BPF_JA: return jump->k;
    case BPF_JEQ: return left == right ? jump->jt : jump->jf;
    case BPF_JGT: return left > right ? jump->jt : jump->jf;
    case BPF_JGE: return left >= right ? jump->jt : jump->jf;
    default: return left & right ? jump->jt : jump->jf;
    }
}

/* The kernel may not have checked the filter yet, so no index is trusted. */
u32 run_filter(const struct sock_filter *code, u32 length, const struct seccomp_data *call) {
    u32 a = 0, x = 0, memory[BPF_MEMWORDS];
    for (u64 at = 0; at < length; at++) {
        u32 operation = code[at].code, k = code[at].k, *cell = &memory[k % BPF_MEMWORDS];
        u32 operand = BPF_SRC(operation) == BPF_X ? x : k;
        switch (BPF_CLASS(operation)) {
        case BPF_LD:
        case BPF_LDX:
            *(BPF_CLASS(operation) == BPF_LD ? &a : &x) =
                BPF_MODE(operation) == BPF_ABS   ? ((const word *)call)[k % sizeof *call / 4]
                : BPF_MODE(operation) == BPF_MEM ? *cell
                : BPF_MODE(operation) == BPF_LEN ? sizeof *call
                                                 : k;
            break;
        case BPF_ST: *cell = a; break;
        case BPF_STX: *cell = x; break;
        case BPF_ALU:
            if (BPF_OP(operation) == BPF_DIV && !operand) return SECCOMP_RET_KILL;
            a = calculate(BPF_OP(operation), a, operand);
            break;
        case BPF_JMP: at += jump_distance(&code[at], a, operand); break;
        case BPF_RET: return BPF_RVAL(operation) == BPF_A ? a : k;
        default: BPF_MISCOP(operation) == BPF_TAX ? (x = a) : (a = x);
        }
    }
    return SECCOMP_RET_KILL;
}
