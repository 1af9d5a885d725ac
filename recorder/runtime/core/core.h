/* What every part of the recorder stands on: the shared memory, the lock, the threads and the loaded
 * modules. It calls none of the other parts. docs/recorder.md tells how they fit together.
 *
 * All that a hook or the sampling signal can reach runs in the middle of the program's own code,
 * so it calls nothing in libc and needs little stack. */
#pragma once

#include <signal.h>

#include "kernel.h"

#define EXPORT __attribute__((visibility("default")))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define ADD(place, amount) __atomic_fetch_add(&(place), amount, __ATOMIC_RELAXED)

#pragma GCC visibility push(hidden)

/* lock.c */

#if defined(__x86_64__)
enum { LARGEST_PAGE_BYTES = PAGE_BYTES };
#else
enum { LARGEST_PAGE_BYTES = 64 << 10 };
#endif

/* The kernel zeroes this page in a forked child, which so notices a fork that went round libc. */
extern union wiped_on_fork {
    struct {
        /* 0 unless the mode is HOOK_COUNTING, so that one load tells the hooks both. */
        long table_offset;
        int hook_mode;
        enum { UNLOCKED, LOCKED, CONTENDED } lock;
    };
    char page[LARGEST_PAGE_BYTES];
} wiped_on_fork;

/* The lock alone, for when signals are blocked already. */
void lock(void);
void unlock(void);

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

/* What the other parts have to hear of. start.c fills it in, and each is called with the lock. */
extern struct events {
    /* The first time that a forked child takes the lock. */
    void (*forked)(void);
    /* A thread that did not start through us, and whose signal mask is `mask`, has made a call. */
    void (*found_thread)(u64 mask);
    void (*unloaded)(u32 module);
} events;

void identify_process(void);
/* Blocks every signal and takes the process's one lock. Gives the mask to pass to `leave`. */
u64 enter(void);
void leave(u64 mask);

/* threads.c. These want the lock. */

enum { NEVER_STARTED = -1 };

/* What a thread needs of us. It passes to a new thread once its owner has ended. */
struct thread {
    struct thread *next;
    /* 0 until its owner has started. */
    int tid;
    /* The shares of count/ and sample/. */
    struct counting *counting;
    struct sampling *sampling;
    /* Both 0 if unknown. */
    u64 stack_bottom, stack_top;
    stack_t signal_stack;
    /* What the program is told while `signal_stack` is installed. */
    stack_t pretended_signal_stack;
};

extern THREAD_LOCAL struct thread *this_thread;
/* A queue. */
extern struct thread *first_thread;
void enqueue_thread(struct thread *thread);
bool has_ended(const struct thread *thread);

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
/* As `list_modules` last gave them. The command reads it through /proc. */
extern struct module_list listed_modules;
/* Adds code that we have generated to what `list_modules` gives. */
void add_generated_module(u32 number);
/* Before a call of `dlclose` with 1, and after it with -1. */
void note_unloading(int change);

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

/* process_record.c. These want the lock, once there is more than one thread. */

void announce_process(void);
void announce_signal_return(u64 address);
void announce_thread(void);
void announce_pause(void);

#pragma GCC visibility pop
