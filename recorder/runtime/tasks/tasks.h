/* Logs what an async executor does with its tasks and their wakers. The command makes awaits of that;
 * docs/waiting.md tells how. Nothing of the executor's is changed, not even a waker. */
#pragma once

#include "../core/core.h"

/* One thread's end of a log. It passes to a new thread along with its `struct thread`. */
struct task_writer {
    u32 pid, chunks;
    struct task_log *log;
    struct task_chunk *chunk;
};

#pragma GCC visibility push(hidden)

/* executor.c. Before any detour is placed. Wants the lock. */
void start_following_tasks(void);

/* log.c */

extern THREAD_LOCAL struct task_writer *this_writer;
/* Gives this thread a log whose chunk has room. NULL if there is no memory, or nobody listens. */
struct task_writer *make_room_in_log(void);

static inline void log_event(struct task_event event) {
    struct task_writer *writer = this_writer;
    bool is_ours = writer && writer->pid == process.pid && wiped_on_fork.hook_mode != HOOK_NOT_SET_UP;
    if (__builtin_expect(!is_ours || writer->chunk->count >= CHUNK_EVENTS, false) && !(writer = make_room_in_log()))
        return;
    struct task_chunk *chunk = writer->chunk;
    u64 count = chunk->count;
    struct task_event *place = &chunk->events[count < CHUNK_EVENTS ? count : 0];
    place->ticks = event.ticks, place->task = event.task, place->detail = event.detail;
    place->kind = event.kind, place->waker = event.waker;
    __atomic_store_n(&chunk->count, count + 1, __ATOMIC_RELEASE);
}

/* stacks.c */

/* That of the program's module, which a forked child shares. */
extern u32 program_number;
/* Follows the frame pointers from the record at `frame` for so many frames, or up to the record at
 * `end`. Gives the hash under which the command has that stack, or 0. */
u64 intern_stack(u64 frame, u64 end, u32 most_frames);

#pragma GCC visibility pop
