/* The tables that calls are counted in. These want the lock. */
#pragma once

#include "count.h"

#pragma GCC visibility push(hidden)

/* Where, from the thread pointer, the hooks find the thread's table. */
long table_offset(void);
/* Points this thread's hooks at `table`, which may be NULL, and gives it back. */
struct arc_table *use_table(struct arc_table *table);
void retire_arcs(u32 module);
u64 table_bytes(u64 length, bool is_of_stubs);
/* An empty table of this process, for a module's stubs or else for the hooks. It is yet to be published. */
struct arc_table *new_table(u64 length, u32 stubbed_module, u64 *reference);

#pragma GCC visibility pop
