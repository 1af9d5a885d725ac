/* Makes the tables that calls are counted in, and leads the hooks to the thread's own. */
#include "tables.h"

/* A table with one empty place, so that the hooks need not test for a thread that has none. */
static const u64 no_table[(TABLE_ARCS + ARC_SIZE) / sizeof(u64)];
static THREAD_LOCAL const void *this_table = no_table;

long table_offset(void) {
    return (u64)&this_table - thread_pointer();
}

struct arc_table *use_table(struct arc_table *table) {
    this_table = table ? (const void *)table : no_table;
    return table;
}

u64 table_bytes(u64 length, bool is_of_stubs) {
    return TABLE_ARCS + length * (ARC_SIZE + is_of_stubs * sizeof(u64));
}

struct arc_table *new_table(u64 length, u32 stubbed_module, u64 *reference) {
    struct arc_table *table = allocate_shared(table_bytes(length, stubbed_module), reference);
    if (!table) return NULL;
    table->pid = process.pid;
    table->pid_namespace = process.pid_namespace;
    table->program_module = program_module();
    table->length = length;
    table->stubbed_module = stubbed_module;
    return table;
}

void retire_arcs(u32 module) {
    for (struct thread *thread = first_thread; thread; thread = thread->next) {
        struct arc_table *table = thread->counting->table;
        for (u64 i = 0; table && i < table->length; i++) {
            struct arc *arc = &table->arcs[i];
            if (arc->caller_module == module || arc->callee_module == module)
                __atomic_fetch_or(&arc->callee, ARC_RETIRED, __ATOMIC_RELAXED);
        }
    }
}
