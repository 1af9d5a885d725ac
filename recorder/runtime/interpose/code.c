/* Keeps stubs out of the way of a program that changes or unwinds its own code. */
#include <gnu/libc-version.h>

#include "../count/stubs.h"
#include "interpose.h"

static void bypass(void *stubs) {
    restore_checks();
    ((struct stubs *)stubs)->is_bypassed = true;
    update_hook_mode();
}

/* Protection goes by whole pages. */
static bool touches(u64 address, u64 bytes, u64 start, u64 end) {
    return address < end && address + bytes > (start & -page_bytes);
}

/* A mock writes a jump at the start of a function, or its address in a slot, which a site stub would
 * go past. So from here on, each call takes its old way. */
void note_protection(u64 address, u64 bytes, int protection) {
    u32 count = protection == (PROT_READ | PROT_EXEC) ? 0 : __atomic_load_n(&stubs_count, __ATOMIC_ACQUIRE);
    for (struct stubs *stubs = all_stubs; stubs < all_stubs + count; stubs++)
        if (touches(address, bytes, stubs->code_start, stubs->code_end) ||
            (protection & PROT_WRITE && touches(address, bytes, stubs->slots_start, stubs->slots_end)))
            run_locked(bypass, stubs);
}

EXPORT int mprotect(void *address, size_t bytes, int protection) {
    note_protection((u64)address, bytes, protection);
    int result = NEXT(mprotect)(address, bytes, protection);
    if (!result && events.protected) events.protected((u64)address, bytes, protection);
    return result;
}

/* glibc has it from 2.27, and makes the same two calls. */
EXPORT int pkey_mprotect(void *address, size_t bytes, int protection, int key) {
    if (key == -1) return mprotect(address, bytes, protection);
    note_protection((u64)address, bytes, protection);
    return NEXT(syscall)(SYS_pkey_mprotect, address, bytes, protection, key);
}

/* The start of `struct dl_find_object`, which came with glibc 2.35. */
struct found_object {
    u64 flags;
    const void *start, *end, *link_map, *unwind_rules;
};

static int (*glibc_find_object)(void *, struct found_object *);

/* Now, since an unwinder may first run in a signal handler. */
__attribute__((constructor)) static void find_glibcs(void) {
    const char *minor = after_prefix(gnu_get_libc_version(), "2.");
    int number = 0;
    while (minor && '0' <= *minor && *minor <= '9') number = number * 10 + (*minor++ - '0');
    if (!minor || number >= 35) glibc_find_object = dlsym(RTLD_NEXT, "_dl_find_object");
}

/* How the program's unwinder gets through a stub that a signal has interrupted. */
EXPORT int find_object(void *address, struct found_object *found) __asm__("_dl_find_object");

int find_object(void *address, struct found_object *found) {
    if (!glibc_find_object) find_glibcs();
    if (!glibc_find_object) return -1;
    u32 count = __atomic_load_n(&stubs_count, __ATOMIC_ACQUIRE);
    for (const struct stubs *stubs = all_stubs; stubs < all_stubs + count; stubs++) {
        /* A prefix is in the module, whose own rules leave it out. */
        if (!stubs->is_bypassed && is_in_prefix(stubs, (u64)address)) {
            int result = glibc_find_object(address, found);
            found->unwind_rules = stubs->header->unwind_rules;
            return result;
        }
        if ((u64)address < stubs->arenas[0].start || (u64)address >= stubs->arenas[1].end) continue;
        /* Some callers look at the link map, so they get ours. */
        int result = glibc_find_object(all_stubs, found);
        found->start = stubs->header;
        found->end = (const void *)stubs->arenas[1].end;
        found->unwind_rules = stubs->header->unwind_rules;
        return result;
    }
    return glibc_find_object(address, found);
}
