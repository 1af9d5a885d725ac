/* The tables that calls are counted in. These want the lock. */
#pragma once

#include "count.h"

#pragma GCC visibility push(hidden)

/* Where, from the thread pointer, the hooks find the thread's table. */
long table_offset(void);
/* Points this thread's hooks at `table`, which may be NULL, and gives it back. */
struct arc_table *use_table(struct arc_table *table);
void retire_arcs(u32 module);
/* An empty table of this process. It is yet to be published. */
struct arc_table *new_table(u64 length, u64 *reference);

#pragma GCC visibility pop
