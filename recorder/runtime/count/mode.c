/* Tells the hooks and the stubs whether to count. */
#include "stubs.h"

struct stubs all_stubs[MOST_STUBBED_MODULES];
u32 stubs_count;

static void open_stubs(bool is_open) {
    for (const struct stubs *stubs = all_stubs; stubs < all_stubs + stubs_count; stubs++)
        __atomic_store_n(stubs->gate, is_open && !stubs->is_bypassed ? ~0ull : 0, __ATOMIC_SEQ_CST);
}

void update_hook_mode(void) {
    int mode = process.paused      ? HOOK_OFF
               : process.unloading ? HOOK_CHECKING_MODULES
                                   : HOOK_COUNTING;
    long offset = mode == HOOK_COUNTING ? table_offset() : 0;
    __atomic_store_n(&wiped_on_fork.hook_mode, mode, __ATOMIC_SEQ_CST);
    __atomic_store_n(&wiped_on_fork.table_offset, offset, __ATOMIC_SEQ_CST);
    open_stubs(mode == HOOK_COUNTING);
    announce_pause();
}
