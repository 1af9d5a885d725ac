/* Gives each thread the memory that it logs an executor's events into. */
#include <sys/prctl.h>

#include "tasks.h"

enum {
    /* 64 MiB for a thread, which the busiest executor fills in a quarter of a second. */
    MOST_CHUNKS = 4096,
    MOST_CHUNKS_IF_SCARCE = 256,
    /* The command is called whenever a log has grown by so many. */
    CHUNKS_FOR_A_CALL = 64,
};

THREAD_LOCAL struct task_writer *this_writer;

/* It lies in the shared heap, since that hands out small blocks. */
static struct task_writer *new_writer(void) {
    u64 log_reference, unused;
    struct task_writer *writer = allocate_shared(sizeof *writer, &unused);
    struct task_log *log = writer ? allocate_shared(sizeof *log, &log_reference) : NULL;
    struct task_chunk *chunk = log ? allocate_shared(sizeof *chunk, &log->first_chunk) : NULL;
    if (!chunk) return NULL;
    chunk->next = log->first_chunk, chunk->next_address = (u64)chunk;
    log->pid = process.pid, log->pid_namespace = process.pid_namespace;
    log->program_module = program_module();
    *writer = (struct task_writer){process.pid, 1, log, chunk};
    publish(&control->new_task_logs, log, log_reference);
    return writer;
}

static void grow(void *argument) {
    struct task_writer *writer = argument;
    struct task_chunk *full = writer->chunk;
    u64 reference;
    struct task_chunk *chunk = allocate_shared(sizeof *chunk, &reference);
    if (!chunk) return;
    chunk->next = full->next, chunk->next_address = full->next_address;
    full->next = reference, full->next_address = (u64)chunk;
    if (++writer->chunks % CHUNKS_FOR_A_CALL == 0) ring_doorbell();
}

static bool has_free_chunk(const struct task_writer *writer) {
    return !__atomic_load_n(&((struct task_chunk *)writer->chunk->next_address)->count, __ATOMIC_ACQUIRE);
}

static bool move_on(struct task_writer *writer) {
    u32 most = control->has_few_addresses ? MOST_CHUNKS_IF_SCARCE : MOST_CHUNKS;
    if (!has_free_chunk(writer) && writer->chunks < most) run_locked(grow, writer);
    if (!has_free_chunk(writer)) return false;
    struct task_chunk *full = writer->chunk;
    writer->chunk = (struct task_chunk *)full->next_address;
    __atomic_store_n(&full->count, CHUNK_EVENTS + 1, __ATOMIC_RELEASE);
    return true;
}

static void adopt_writer(void *unused) {
    (void)unused;
    this_writer = NULL;
    if (!this_thread) events.found_thread(process.callers_mask);
    struct thread *thread = this_thread;
    if (!thread) return;
    if (!thread->task_writer || thread->task_writer->pid != process.pid) thread->task_writer = new_writer();
    if ((this_writer = thread->task_writer)) KERNEL(prctl, PR_GET_NAME, this_writer->log->thread_name);
}

struct task_writer *make_room_in_log(void) {
    if (control->closed) return NULL;
    if (!this_writer || this_writer->pid != process.pid || wiped_on_fork.hook_mode == HOOK_NOT_SET_UP) {
        run_locked(adopt_writer, NULL);
        if (this_writer) log_event((struct task_event){.detail = this_thread->tid, .kind = THREAD_REPLACED});
    }
    if (this_writer && (this_writer->chunk->count < CHUNK_EVENTS || move_on(this_writer))) return this_writer;
    ADD(control->dropped_task_events, 1);
    return NULL;
}
