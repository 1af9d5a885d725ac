/* Sees to code that becomes executable after the start, before any thread can know of it. */
#include "parts.h"

/* More than a JIT compiler finishes at once. */
enum { MOST_SEARCHED_BYTES = 16 << 20 };

static bool may_hold_system_call(const u8 *code, u64 bytes) {
#if defined(__x86_64__)
    for (u64 i = 0; i + 1 < bytes; i++)
        if ((code[i] == 0x0f && code[i + 1] == 0x05) || (code[i] == 0xcd && code[i + 1] == 0x80)) return true;
#else
    for (u64 i = 0; i < bytes / 4; i++)
        if ((((const u32 *)code)[i] & 0xffe0001f) == 0xd4000001) return true;
#endif
    return false;
}

static void give_up(void *unused) {
    (void)unused;
    give_up_guards();
}

static void guard_or_give_up(void *call) {
    if (guards.are_whole && !guard_mapping(call)) give_up_guards();
}

long map_code(struct guarded_call *call) {
    call->result = make_call(call);
    long protection = call->arguments[2], flags = call->arguments[3];
    if (failed(call->result)) return call->result;
    /* Anything may be written there later, if need be through a second mapping. */
    if (protection & PROT_WRITE || flags & MAP_SHARED) run_locked(give_up, NULL);
    else if (!(flags & MAP_ANONYMOUS)) run_locked(guard_or_give_up, call);
    return call->result;
}

/* Generated code has no functions to decode it by. But mostly it does not even hold the bytes. */
long protect_code(struct guarded_call *call) {
    long result = make_call(call), protection = call->arguments[2];
    u64 bytes = (call->arguments[1] + page_bytes - 1) & -page_bytes;
    if (failed(result)) return result;
    if (protection & PROT_WRITE || !(protection & PROT_READ) || call->number != SYS_mprotect ||
        bytes > MOST_SEARCHED_BYTES || may_hold_system_call((const u8 *)call->arguments[0], bytes))
        run_locked(give_up, NULL);
    return result;
}

/* Under the lock, since another thread may at once load a library into the same place. */
static void unmap_with_trampolines(void *argument) {
    struct guarded_call *call = argument;
    u64 start = call->arguments[0], bytes = (call->arguments[1] + page_bytes - 1) & -page_bytes;
    call->result = make_call(call);
    if (!call->result) free_trampolines(start, start + bytes);
}

long unmap_code(struct guarded_call *call) {
    run_locked(unmap_with_trampolines, call);
    return call->result;
}
