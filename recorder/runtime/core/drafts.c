/* Changes code that other threads may be running.
 *
 * Live code is never written to. Private copies of its pages are changed, and each run of them then
 * takes its place in one system call. So a thread finds either the old instruction or the new one. */
#include <sys/mman.h>

#include "core.h"

bool open_draft(struct draft *draft, u64 start, u64 end, u8 *copy) {
    look_for_unseen_filter();
    draft->start = start;
    draft->pages = (end - start) / PAGE_BYTES;
    draft->copy = copy ? copy : private_memory(end - start);
    draft->is_refused = false;
    for (u64 page = 0; page < draft->pages; page++) draft->is_edited[page] = false;
    return draft->copy;
}

u8 *edit_draft(struct draft *draft, u64 address, u64 bytes) {
    u64 offset = address - draft->start;
    for (u64 page = offset / PAGE_BYTES; page * PAGE_BYTES < offset + bytes; page++) {
        if (draft->is_edited[page]) continue;
        draft->is_edited[page] = true;
        u64 live = draft->start + page * PAGE_BYTES;
        /* A copy would be read-only, and miss what another thread writes meanwhile. */
        draft->is_refused |= !is_read_only(live, live + PAGE_BYTES);
        if (!draft->is_refused) copy_bytes(draft->copy + page * PAGE_BYTES, (const void *)live, PAGE_BYTES);
    }
    return draft->copy + offset;
}

/* Run by run, since the program may at once map something of its own where pages have left.
 * From the end, so that a new stub is there before an older one is made to lead to it. */
bool close_draft(struct draft *draft, bool is_wanted) {
    int access = PROT_READ | PROT_EXEC;
    bool is_well = is_wanted && !draft->is_refused &&
                   !KERNEL(mprotect, draft->copy, draft->pages * PAGE_BYTES, access);
    for (u64 end = draft->pages, first = end; end; end = first) {
        while (first && draft->is_edited[first - 1] == draft->is_edited[end - 1]) first--;
        u8 *run = draft->copy + first * PAGE_BYTES;
        u64 bytes = (end - first) * PAGE_BYTES, place = draft->start + first * PAGE_BYTES;
        if (is_well && draft->is_edited[first])
            is_well = !failed(KERNEL(mremap, run, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, place));
        if (!is_well || !draft->is_edited[first]) KERNEL(munmap, run, bytes);
    }
    return is_well;
}
