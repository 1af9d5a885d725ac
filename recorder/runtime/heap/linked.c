/* Sees the calls of an allocator that is not reached through our `malloc`: one that is linked into
 * the program, or called by names of its own. The command finds its entries, and says what each does. */
#include "../detour/detour.h"
#include "heap.h"

enum { LONGEST_HEADER = 256 };

static inline u64 argument(const struct detoured_call *call, u8 place, u64 otherwise) {
    return place == NO_ARGUMENT ? otherwise : call->arguments[place % 8];
}

static void record_call(struct detoured_call *call) {
    if (!begin_allocating()) return;
    struct allocator_entry entry;
    __builtin_memcpy(&entry, &call->detour->argument, sizeof entry);
    void *old = (void *)argument(call, entry.block, 0);
    if (entry.action == ENTRY_FREES) {
        /* A block that we do not know may be known by its header, when `free` gets that. */
        if (old && note_free(old)) proceed(call);
        is_allocating = false;
        return;
    }

    u64 size = argument(call, entry.size, 0), count = argument(call, entry.count, 1), bytes = size * count;
    bool resizes = entry.action == ENTRY_REALLOCATES || entry.action == ENTRY_RESIZES_IN_PLACE;
    receipt kept = resizes && old ? take_receipt(old) : 0;
    inner_block = NULL;
    u64 result = proceed(call);
    void *block = (void *)result;
    if (entry.action == ENTRY_STORES_BLOCK) block = (int)result ? NULL : *(void **)old;
    if (entry.action == ENTRY_COPIES_TEXT && block) bytes = text_length(block) + 1;
    if (entry.action == ENTRY_RESIZES_IN_PLACE) block = result >= bytes ? old : NULL;
    if (kept && !block && size && count) {
        return_receipt(old, kept);
        kept = 0;
    }
    if (inner_block && (u64)block - (u64)inner_block - 1 < LONGEST_HEADER) note_header(inner_block, block);
    end_allocating(kept, block, bytes);
}

/* `operator new` has thrown. */
static void abandon_call(void) {
    is_allocating = false;
}

void watch_linked_allocators(void) {
    detour_users[DETOUR_ALLOCATOR] = (struct detour_user){record_call, &is_allocating, abandon_call, NULL};
    events.opened = place_detours;
    place_first_detours();
}
