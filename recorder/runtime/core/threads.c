/* The threads that we know of. */
#include "core.h"

THREAD_LOCAL struct thread *this_thread;
struct thread *first_thread;
static struct thread *last_thread;

void enqueue_thread(struct thread *thread) {
    thread->next = NULL;
    *(first_thread ? &last_thread->next : &first_thread) = thread;
    last_thread = thread;
}

bool has_ended(const struct thread *thread) {
    return thread->tid == NEVER_STARTED ||
           (thread->tid && KERNEL(tgkill, process.pid, thread->tid, 0) == -ESRCH);
}
