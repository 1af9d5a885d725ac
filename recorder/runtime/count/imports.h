/* Counts the calls that a module makes into prebuilt libraries. These want the lock. */
#pragma once

#include "count.h"

#pragma GCC visibility push(hidden)

/* The address of the first thunk. */
extern u64 thunks_start;

/* Asks the command which of a newly loaded module's slots to count. NULL if none. */
const struct binding *bind_imports(const struct module_record *record);
/* Points those slots at their thunks. */
void redirect_imports(const struct module_record *record, const struct binding *binding);
/* Frees the thunks of a module that is gone, for when its file is loaded again. */
void unbind_imports(u32 module);
/* The module number that arcs know a thunk by; 0 if none is at `address`. */
u32 thunk_module_at(u64 address);

#pragma GCC visibility pop
