/* Gives each thread the memory that it times its calls into. */
#include <sys/prctl.h>

#include "latency.h"

#if defined(__x86_64__)

/* As many calls as a stack of the usual size holds. Only the pages that are used take memory. */
enum { MOST_DEPTH = 1 << 18, MOST_DEPTH_IF_SCARCE = 1 << 12 };

THREAD_LOCAL struct timing *this_timing;

static struct timing *new_timing(void) {
    u64 depth = control->has_few_addresses ? MOST_DEPTH_IF_SCARCE : MOST_DEPTH, reference;
    struct call_log *log = allocate_shared(sizeof *log, &reference);
    if (!log) return NULL;
    u64 bytes = sizeof(struct timing) + depth * sizeof(struct open_call);
    long address = KERNEL(mmap, NULL, bytes, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (failed(address)) return NULL;
    struct timing *timing = (struct timing *)address;
    timing->pid = log->pid = process.pid;
    log->pid_namespace = process.pid_namespace;
    timing->log = log, timing->log_reference = reference, timing->most_depth = depth;
    publish(&timing_plan->new_logs, log, reference);
    return timing;
}

static struct timing *adopt_timing(void) {
    if (!this_thread) events.found_thread(process.callers_mask);
    struct thread *thread = this_thread;
    if (!thread) return NULL;
    if (!thread->timing || thread->timing->pid != process.pid) thread->timing = new_timing();
    struct timing *timing = thread->timing;
    if (!timing) return NULL;
    /* Its last thread has ended in these. */
    while (timing->depth) timing->open[--timing->depth].table->nesting = 0;
    timing->log->open_start = 0;
    timing->tid = timing->log->tid = thread->tid;
    KERNEL(prctl, PR_GET_NAME, timing->thread_name);
    timing->stack_bottom = thread->stack_bottom;
    timing->stack_bytes = thread->stack_top ? thread->stack_top - thread->stack_bottom : ~0ull;
    return this_timing = timing;
}

static void open_table(void *argument) {
    u32 function = *(u32 *)argument;
    struct timing *timing = own_timing() ?: adopt_timing();
    u64 reference;
    struct call_table *table = timing && !timing->tables[function] ? allocate_shared(sizeof *table, &reference) : NULL;
    if (!table) return;
    table->pid = process.pid, table->pid_namespace = process.pid_namespace;
    table->program_module = program_module(), table->function = function;
    publish(&timing_plan->new_tables, table, reference);
    timing->tables[function] = table;
}

struct call_table *open_call_table(u32 function) {
    run_locked(open_table, &function);
    return own_timing() ? this_timing->tables[function] : NULL;
}

static struct slow_call *fastest(struct call_table *table) {
    struct slow_call *found = table->slowest;
    for (struct slow_call *it = found; it < table->slowest + SLOWEST_CALLS; it++)
        if (it->nanoseconds < found->nanoseconds) found = it;
    return found;
}

void note_slow_call(const struct timing *timing, const struct open_call *call, u64 nanoseconds) {
    struct call_table *table = call->table;
    u32 epoch = timing_plan->epoch;
    for (int i = 0; table->epoch != epoch && i < SLOWEST_CALLS; i++)
        __atomic_store_n(&table->slowest[i].nanoseconds, 0, __ATOMIC_RELAXED);
    table->epoch = epoch;
    struct slow_call *place = fastest(table);
    __atomic_store_n(&place->nanoseconds, 0, __ATOMIC_RELAXED);
    place->start = call->start, place->thunk = call->thunk, place->tid = timing->tid;
    copy_bytes(place->thread_name, timing->thread_name, sizeof place->thread_name);
    __atomic_store_n(&place->nanoseconds, nanoseconds, __ATOMIC_RELEASE);
    table->floor = fastest(table)->nanoseconds;
}

#endif
