/* Tells from a return address which x86-64 instruction made the call.
 *
 * Code cannot be read backwards in general. But we know that a call has run which ends there, and a
 * call has few forms. So one that fits is certain if no other could end at that place too. */
#include "stubs.h"

enum { DIRECT_BYTES = 5, INDIRECT_BYTES = 6, LONGEST_CALL = 7, LONGEST_PLT_ENTRY = 17 };

/* Of an instruction that ends in a distance. */
static u64 target_of(const u8 *end) {
    i32 distance;
    __builtin_memcpy(&distance, end - sizeof distance, sizeof distance);
    return (u64)end + distance;
}

/* Every other call is this opcode, with this operation in the next byte. Gives its length without the
 * prefixes that may come first, or 0. */
static int indirect_call_bytes(const u8 *bytes) {
    if (bytes[0] != 0xff || (bytes[1] >> 3 & 7) != 2) return 0;
    int mode = bytes[1] >> 6;
    bool has_index = mode != 3 && (bytes[1] & 7) == 4;
    bool has_no_base = mode == 0 && (bytes[1 + has_index] & 7) == 5;
    return 2 + has_index + (mode == 1 ? 1 : mode == 2 || has_no_base ? 4 : 0);
}

/* Gives the length of a direct call, with its callee in `target`; or of one through a pointer at a
 * fixed place, with that place. 0 for any other. */
static u8 certain_call(const struct stubs *stubs, u64 caller, u64 *target) {
    if (caller < stubs->code_start + LONGEST_CALL || caller >= stubs->code_end) return 0;
    const u8 *end = (const u8 *)caller;
    int forms = end[-5] == CALL;
    for (int bytes = 2; bytes <= LONGEST_CALL; bytes++) forms += indirect_call_bytes(end - bytes) == bytes;
    if (forms != 1) return 0;

    *target = target_of(end);
    if (end[-5] == CALL) return DIRECT_BYTES;
    return end[-6] == 0xff && end[-5] == 0x15 ? INDIRECT_BYTES : 0; /* call *distance(%rip) */
}

u8 certain_call_bytes(const struct stubs *stubs, u64 caller, const struct planned_function *callee) {
    u64 target = 0;
    u8 bytes = callee->has_frame ? 0 : certain_call(stubs, caller, &target);
    if (bytes == DIRECT_BYTES) return target == stubs->code_start + callee->start ? bytes : 0;
    return callee->pointer && target == stubs->record->bias + callee->pointer ? bytes : 0;
}

const u64 *certain_slot(const struct stubs *stubs, u64 caller, u8 *bytes) {
    u64 target = 0;
    *bytes = certain_call(stubs, caller, &target);
    if (*bytes != DIRECT_BYTES) return (const u64 *)(*bytes ? target : 0);
    if (target < stubs->code_start || target + LONGEST_PLT_ENTRY > stubs->code_end) return NULL;
    const char *entry = (const char *)target, *past_mark = after_prefix(entry, "\xf3\x0f\x1e\xfa"); /* endbr64 */
    if (past_mark) entry = past_mark;
    if (after_prefix(entry, "\x41\xbb")) entry += 6; /* mov $index, %r11d, which mold has for lazy binding */
    entry += *entry == '\xf2';                       /* bnd */
    if (!after_prefix(entry, "\xff\x25")) return NULL; /* jmp *distance(%rip) */
    return (const u64 *)target_of((const u8 *)entry + INDIRECT_BYTES);
}
