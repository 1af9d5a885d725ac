/* Sees the calls of an executor's functions. The command finds them, and says which event each is. */
#include "../core/ticks.h"
#include "../detour/detour.h"
#include "tasks.h"

enum {
    /* Enough to tell which primitive has let go of a waker, even without inlining. */
    FRAMES_OF_A_WAKE = 20,
};

/* The poll that a thread is in; all 0 if there is none. */
static THREAD_LOCAL struct poll {
    u64 task, frame, ticks;
} this_poll;
/* Whether the thread has ever been in `block_on`. Only then do its parks matter. */
static THREAD_LOCAL bool has_blocked_on;

static struct task_event event_of_task(u32 kind, u64 task) {
    return (struct task_event){read_ticks(), task, ((const u64 *)task)[TASK_ID_WORD], kind, 0};
}

static void see_poll(struct detoured_call *call, u64 frame) {
    struct task_event polled = event_of_task(TASK_POLLED, call->arguments[0]);
    struct poll outer = this_poll;
    this_poll = (struct poll){polled.task, frame, polled.ticks};
    log_event(polled);
    proceed(call);
    this_poll = outer;
    /* The task may be gone by now. */
    log_event((struct task_event){read_ticks(), polled.task, 0, TASK_LEFT, 0});
}

static void see_park(struct detoured_call *call, bool has_return) {
    log_event((struct task_event){.ticks = read_ticks(), .kind = THREAD_PARKED});
    if (!has_return) return;
    proceed(call);
    log_event((struct task_event){.ticks = read_ticks(), .kind = THREAD_UNPARKED});
}

static void see_waker(struct executor_entry entry, u64 task, u64 frame) {
    bool is_polls_own = this_poll.task && (entry.waker == WAKES_PART || task == this_poll.task);
    has_blocked_on |= entry.waker == WAKES_THREAD && entry.kind == WAKER_CLONED;
    /* What a task does with its own waker happens at one of its awaits. */
    bool is_at_await = is_polls_own || entry.kind == WAKER_CLONED || (entry.waker == WAKES_THREAD && has_blocked_on);
    u64 stack = intern_stack(frame, this_poll.frame, is_at_await ? MOST_WAKER_FRAMES : FRAMES_OF_A_WAKE);
    /* Within a poll only the order matters, and the clock is dear. */
    u64 ticks = is_polls_own ? this_poll.ticks : read_ticks();
    log_event((struct task_event){ticks, task, stack, entry.kind, entry.waker});
}

static void see_call(struct detoured_call *call) {
    struct executor_entry entry;
    __builtin_memcpy(&entry, &call->detour->argument, sizeof entry);
    u64 frame = (u64)__builtin_frame_address(0);
    if (entry.kind >= WAKER_CLONED) see_waker(entry, call->arguments[0], frame);
    else if (entry.kind == TASK_POLLED) see_poll(call, frame);
    else if (entry.kind == TASK_CANCELLED) log_event(event_of_task(TASK_CANCELLED, call->arguments[0]));
    else if (has_blocked_on) see_park(call, entry.has_return);
    /* The frame must last for as long as the stack is walked from it, or up to it. */
    __asm__ volatile("");
}

void start_following_tasks(void) {
    if (!control->follows_tasks) return;
    program_number = program_module();
    detour_users[DETOUR_EXECUTOR].handler = see_call;
    events.opened = place_detours;
}

/* This file is linked after those of the other users of detours, which are ready by now. */
__attribute__((constructor)) static void start_detours(void) {
    place_first_detours();
}
