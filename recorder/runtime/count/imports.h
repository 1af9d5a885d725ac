/* Counts the calls that a module makes into prebuilt libraries. All but `is_in_thunk` want the lock. */
#pragma once

#include "count.h"

#pragma GCC visibility push(hidden)

/* The address of the first thunk. */
extern u64 thunks_start;
/* Where each leads. */
extern u64 thunk_targets[MOST_THUNKS];

static inline bool is_in_thunk(u64 address) {
    return address - thunks_start < MOST_THUNKS * THUNK_BYTES;
}

/* Whether we have patched some of the module's executable segment from `start` to `end`. */
bool holds_import_patch(const struct module_record *record, u64 start, u64 end);
/* Frees the thunks of a module that is gone, for when its file is loaded again. */
void unbind_imports(u32 module);
/* The module number that arcs know a thunk by; 0 if none is at `address`. */
u32 thunk_module_at(u64 address);
/* The module's slot that was pointed at the thunk with this index, or NULL. */
u64 *slot_of_thunk(const struct module_record *record, u64 index);

#pragma GCC visibility pop
