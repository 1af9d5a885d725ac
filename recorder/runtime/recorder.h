/* What the recorder's files ask of each other. docs/recorder.md tells how they fit together.
 *
 * All that a hook or the sampling signal can reach runs in the middle of the program's own code,
 * so it calls nothing in libc and needs little stack. */
#pragma once

#include <signal.h>

#include "clocks.h"
#include "kernel.h"

#define EXPORT __attribute__((visibility("default")))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define ADD(place, amount) __atomic_fetch_add(&(place), amount, __ATOMIC_RELAXED)

#pragma GCC visibility push(hidden)

/* shared.c */

/* NULL while nothing is being recorded. */
extern struct control *control;
extern u64 page_bytes;
bool attach_shared_memory(int control_id);
bool may_attach_shared_memory(void);
/* Undoes `mlockall` for it, so that it takes none of the program's allowance. Wants the lock. */
void unpin_shared_memory(void);
/* NULL if it cannot be mapped. Takes the lock, so signals must be blocked. */
struct sample *slot_at(u32 slot);
/* Zeroed memory from the shared heap, or NULL. Wants the lock. */
void *allocate_shared(u64 bytes, u64 *reference);
/* Hands a heap block, whose first word is its link, to the command. */
void publish(u64 *list, void *block, u64 reference);

/* process.c */

extern struct process {
    u32 pid;
    u64 pid_namespace;
    bool paused;
    /* How many calls of dlclose are under way. */
    int unloading;
} process;

/* Blocks every signal and takes the process's one lock. Gives the mask to pass to `leave`. */
u64 enter(void);
void leave(u64 mask);
/* The lock alone, for when signals are blocked already. */
void lock(void);
void unlock(void);
void update_hook_mode(void);

/* threads.c. These want the lock. */

enum { SIGNAL_STACK_BYTES = 128 << 10, MOST_STUBBED_MODULES = 32 };

/* What a thread needs of us. It passes to a new thread once its owner has ended. */
struct thread {
    struct thread *next;
    /* 0 until its owner has started. */
    int tid;
    struct clocks clocks;
    struct arc_table *table, *stub_tables[MOST_STUBBED_MODULES];
    struct sampling {
        /* How many signals to pass over, and the time of those that were. */
        u64 skips, skipped;
        /* What the handler took since the last sample, and at the precise clock's last signal. */
        u64 overhead, last_cost;
        /* What it has taken of late, at most. */
        u64 recent_cost;
        /* Whether the next signal was raised while the handler ran. */
        bool was_signalled_meanwhile;
    } sampling;
    /* Both 0 if unknown. */
    u64 stack_bottom, stack_top;
    stack_t signal_stack;
    /* What the program is told while `signal_stack` is installed. */
    stack_t pretended_signal_stack;
    void *(*routine)(void *);
    void *argument;
    u64 stack_bytes;
};

extern THREAD_LOCAL struct thread *this_thread;
extern struct thread *first_thread;
void adopt_main_thread(u64 stack_top);
/* For a thread that did not start through us, and whose signal mask is `mask`. */
void adopt_unknown_thread(u64 mask);
void forget_other_threads(void);
/* Deletes a thread's sampling timer, an ended thread's if it can. False if there is none. */
bool give_up_a_timer(void);

/* arcs.c. These want the lock. */

/* Where, from the thread pointer, the hooks find the thread's table. */
long table_offset(void);
/* Points this thread's hooks at `table`, which may be NULL, and gives it back. */
struct arc_table *use_table(struct arc_table *table);
void count_early_calls(void);
void retire_arcs(u32 module);
/* An empty table of this process. It is yet to be published. */
struct arc_table *new_table(u64 length, u64 *reference);

/* stub_memory.c. These want the lock. */

/* Lets the module's arcs get stubs, if the command has a plan for it and the system agrees. */
void prepare_stubs(const struct module_record *record);
void open_stubs(bool is_open);
/* Gives how many it put in `numbers`. */
u64 list_stubs(u32 *numbers, u64 room);

/* stub_tables.c. These want the lock. */

/* Points the stubs at the tables that `this_thread` has. */
void use_stub_tables(void);
void forget_stub_tables(void);

/* hot_arcs.c. It wants the lock. */

/* For a module that is gone: its own stubs, and its calls in those of others. */
void retire_stubs(u32 module);

/* modules.c. These want the lock. */

/* How many modules have gone. It may be read without the lock. */
extern u64 modules_unloaded;
void find_program(void);
void refresh_modules(void);
void await_announced_modules(void);
/* The module at `address`, if this is the first time that it is asked for. Else NULL. */
const struct module_record *first_entered(u64 address);
/* 0 if no module holds the address. */
u32 module_at(u64 address);
/* The `.eh_frame_hdr` of the module that holds the address, or NULL. */
const void *unwind_index_at(u64 address);
/* NULL if no module holds the address. */
const struct link_map *library_at(u64 address);
/* Whether one of them tells the loader where to look for the libraries that it opens. */
bool any_module_has_search_path(void);
u32 program_module(void);
u64 list_modules(u32 *numbers);

/* files.c. These want the lock. */

struct module_span {
    u64 bias, start, end, first_segment_end, unwind_index;
};

/* Tells the command of the file that was opened as `name`. NULL if there is no room. */
struct module_record *announce_file(const char *name, u32 kind, struct module_span span);
void remember_unloaded(struct module_record *record);
/* Wakes the command. */
void ring_doorbell(void);
/* Waits until the command holds the file open, so that it can be deleted without harm. */
void await_taking(struct module_record *record);

/* sampler.c */

/* glibc keeps this signal to cancel threads with. So `sigfillset` leaves it out, and the program
 * can neither block it, reset it nor wait for it. */
enum { SAMPLE_SIGNAL = 32 };
#define SAMPLE_SIGNAL_BIT (1ull << (SAMPLE_SIGNAL - 1))
void take_sample_signal(void);
void start_sampling(struct thread *thread);

/* watched.c. These want the lock, once there is more than one thread. */

void announce_process(void);
void announce_signal_return(u64 address);
void announce_thread(void);
void announce_pause(void);
void announce_modules(void);

/* signals.c */

void measure_signal_frames(void);

/* limits.c */

void note_limits(void);

/* stack.c */

bool is_readable(u64 address);
/* The three steps that fill in a sample which has its registers. The second wants the lock, and
 * gives the frame at which a long chain goes on, or 0. */
void copy_stack(struct sample *sample, const struct thread *thread);
u64 start_frame_chains(struct sample *sample, const struct thread *thread);
void finish_frame_chain(struct sample *sample, const struct thread *thread, u64 frame);

/* exec.c */

void remember_control_id(const char *id);
/* The value, or NULL. */
const char *find_variable(char *const *environment, const char *name_and_equals);

#pragma GCC visibility pop
