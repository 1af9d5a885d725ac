/* Tells from a return address which x86-64 instruction made the call.
 *
 * Code cannot be read backwards in general. But we know that a call has run which ends there, and a
 * call has few forms. So one that fits is certain if no other could end at that place too. */
#include "stubs.h"

enum { LONGEST_CALL = 7 };

/* Every other call is this opcode, with this operation in the next byte. Prefixes may come first. */
static bool may_start_indirect_call(const u8 *bytes) {
    return bytes[0] == 0xff && (bytes[1] >> 3 & 7) == 2;
}

u8 certain_call_bytes(const struct stubs *stubs, u64 caller, const struct planned_function *callee) {
    if (callee->has_frame || caller < stubs->code_start + LONGEST_CALL || caller > stubs->code_end) return 0;
    const u8 *end = (const u8 *)caller;
    int forms = end[-5] == CALL;
    for (int bytes = 2; bytes <= LONGEST_CALL; bytes++) forms += may_start_indirect_call(end - bytes);
    if (forms != 1) return 0;

    i32 distance;
    __builtin_memcpy(&distance, end - 4, sizeof distance);
    if (end[-5] == CALL) return caller + distance == stubs->code_start + callee->start ? 5 : 0;
    bool is_through_pointer = end[-6] == 0xff && end[-5] == 0x15; /* call *distance(%rip) */
    bool is_callees = callee->pointer && caller + distance == stubs->record->bias + callee->pointer;
    return is_through_pointer && is_callees ? 6 : 0;
}
