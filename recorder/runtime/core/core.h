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
#define LIKELY(condition) __builtin_expect(condition, true)
#define INLINE static inline __attribute__((always_inline))
#define ADD(place, amount) __atomic_fetch_add(&(place), amount, __ATOMIC_RELAXED)

struct link_map;
struct stat;

#pragma GCC visibility push(hidden)

/* From the linker: the bounds of the recorder itself. */
extern const char __ehdr_start[], _end[];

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

/* Set while this thread has the lock or waits for it. Only under a seccomp filter, which may keep us
 * from blocking signals, can a signal handler find it set. */
extern THREAD_LOCAL bool is_at_lock;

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
/* Maps more than most runs use, for when that is about to be forbidden. Wants the lock. */
void map_shared_memory_ahead(void);
/* NULL past the last, or if it cannot be mapped. Wants the lock. */
struct sample *slot_at(u32 slot);
/* Zeroed memory from the shared heap, or NULL. Wants the lock. */
void *allocate_shared(u64 bytes, u64 *reference);
/* A block that the command has allocated, or NULL. Wants the lock. */
const void *shared_block(u64 reference);
/* Hands a heap block, whose first word is its link, to the command. */
void publish(u64 *list, void *block, u64 reference);

/* process.c */

extern struct process {
    u32 pid;
    u64 pid_namespace;
    bool paused;
    /* The command wants no profile of it, from any runtime. */
    bool is_unrecorded;
    /* How many calls of dlclose are under way. */
    int unloading;
    /* In `run_locked`, the signal mask that the thread came with. */
    u64 callers_mask;
} process;

/* What the other parts have to hear of. start.c fills it in, and each is called with the lock. */
extern struct events {
    /* The first time that a forked child takes the lock. */
    void (*forked)(void);
    /* A thread that did not start through us, and whose signal mask is `mask`, has made a call. */
    void (*found_thread)(u64 mask);
    void (*unloaded)(u32 module);
    /* A seccomp filter is about to take effect, in this thread or in all. KERNEL is not bound by it yet. */
    void (*filtering)(bool is_for_all_threads);
    /* NULL unless some part wants it: `dlopen` has loaded a library. */
    void (*opened)(void);
    /* NULL likewise: gives the return address that one of ours stands in for, or else its argument. */
    u64 (*true_return_address)(u64 address);
    /* NULL likewise, and called without the lock: the program's `mprotect` has succeeded. */
    void (*protected)(u64 start, u64 bytes, int protection);
} events;

void identify_process(void);
/* Blocks every signal and takes the process's one lock. Gives the mask to pass to `leave`. */
u64 enter(void);
void leave(u64 mask);
/* Runs `work` as between those two, and on a stack of ours. The program's may be a fiber's, with
 * only a few words to spare. `work` may call this again. */
void run_locked(void (*work)(void *), void *argument);

/* switch_stack.S */

void call_on_stack(void *argument, void (*function)(void *), void *top);

/* memory.c */

/* Copies from memory that may not be there, and gives the number of bytes that were. */
u64 read_safely(void *to, u64 from, u64 bytes);
/* Whether it is certain that all of it can be read, and none written. */
bool is_read_only(u64 start, u64 end);
/* Leaves the word's page as it was: writable, or else with `protection`. Wants the lock. */
bool overwrite_word(u64 *word, u64 value, int protection);

/* The same for words that lie together. It starts with only `protection` set, and must be closed. */
struct open_page {
    u64 start;
    int protection;
    bool was_protected;
};

bool write_in_page(struct open_page *open, u64 *word, u64 value);
void close_page(struct open_page *open);

/* drafts.c. These want the lock. */

enum { MOST_DRAFT_PAGES = MOST_PLANNED_MEBIBYTES * 256 + 2 };

/* Changes to executable memory that are yet to take effect. */
struct draft {
    u64 start, pages;
    u8 *copy;
    bool is_refused;
    bool is_edited[MOST_DRAFT_PAGES];
};

/* Takes over `copy`, a writable mapping as long as the span, or else makes one. */
bool open_draft(struct draft *draft, u64 start, u64 end, u8 *copy);
/* Where to write what is to be at `address`. */
u8 *edit_draft(struct draft *draft, u64 address, u64 bytes);
/* Puts the changes into effect, if they are wanted and the program has made none of their pages
 * writable. Gives whether all of them are. */
bool close_draft(struct draft *draft, bool is_wanted);

/* seccomp.c and bpf.c */

#define FILTERS_VARIABLE "CARGO_GPROF_SECCOMP"

struct sock_filter;
struct seccomp_data;

/* The filters that a call adds to its thread and to all. */
struct filter_change {
    u64 own, common;
};

/* Before the call that sets a filter: the first, with the lock, for MAY_CALL, and then the second for
 * KERNEL. The third is for when that call has failed. */
void propose_filter(const struct sock_filter *code, u32 length);
struct filter_change adopt_filter(bool is_for_all_threads);
void withdraw_filter(struct filter_change change);
/* A thread has the filters of the one that started it. */
u64 thread_filters(void);
void set_thread_filters(u64 set);
/* So has a program, which gets them as text. That may be NULL. */
u64 filters_text_bytes(void);
void write_filters(char *text, u64 bytes);
void inherit_filters(const char *text);
/* Gives the filter's verdict. */
u32 run_filter(const struct sock_filter *code, u32 length, const struct seccomp_data *call);
/* While it is set, the calls that few programs make fail. */
extern bool has_unseen_filter;

/* unseen_filter.c */

/* How many filters the command runs under. It has tried what those allow. */
extern u32 commands_filters;
/* Comes before a call that few programs make. Wants the lock. */
void look_for_unseen_filter(void);

/* fold.c */

/* Starts with only `kept` set. Each frame needs room for one more there. */
struct fold {
    u64 *kept;
    u64 count, last_new_pair;
};

void fold_frame(struct fold *fold, u64 return_address);

/* threads.c. These want the lock. */

enum { NEVER_STARTED = -1 };

/* What a thread needs of us. It passes to a new thread once its owner has ended. */
struct thread {
    struct thread *next;
    /* 0 until its owner has started. */
    int tid;
    /* The shares of count/, sample/, latency/ and tasks/. */
    struct counting *counting;
    struct sampling *sampling;
    struct timing *timing;
    struct task_writer *task_writer;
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

static inline bool is_on_stack(u64 address, const stack_t *stack) {
    return address - (u64)stack->ss_sp < stack->ss_size;
}

/* modules.c. These want the lock. */

/* How many modules have gone. It may be read without the lock. */
extern u64 modules_unloaded;
void refresh_modules(void);
void await_announced_modules(void);
/* The module at `address`, if this is the first time that it is asked for. Else NULL. */
const struct module_record *first_entered(u64 address);
/* A module that this has not given before, or NULL. */
const struct module_record *take_new_module(void);
/* 0 if no module holds the address. */
u32 module_at(u64 address);
/* The `.eh_frame_hdr` of the module that holds the address, or NULL. */
const void *unwind_index_at(u64 address);
/* NULL if no module holds the address. Another thread may be freeing it, unless the module is
 * permanent or in use. */
const struct link_map *library_at(u64 address);
/* Whether the address is in a module that came with the program, and so is never unloaded. */
bool is_permanent(u64 address);
/* Whether one of them tells the loader where to look for the libraries that it opens. */
bool any_module_has_search_path(void);
/* NULL if the heap had no room for it. */
const struct module_record *program_record(void);
u32 program_module(void);
/* False past the last. The record is NULL if there was no room for it. */
bool loaded_module(u64 index, const struct module_record **record);
u64 list_modules(u32 *numbers);
/* As `list_modules` last gave them. The command reads it through /proc. */
extern struct module_list listed_modules;
/* Adds code that we have generated to what `list_modules` gives. */
void add_generated_module(u32 number);
/* Before a call of `dlclose` with 1, and after it with -1. */
void note_unloading(int change);

/* loader.c. These want the lock. */

struct module_span {
    u64 bias, start, end, first_segment_end, unwind_index;
};

extern u64 vdso_start;
void find_program(void);
/* The next two are for a copy of a `link_map`, whose library another thread may be unloading. */
struct module_span measure_library(const struct link_map *map);
bool has_search_path(const struct link_map *map);
/* Valid until the next call. */
const char *copy_name(const char *name);
/* An entry of the dynamic section, as a number and as an address. 0 if there is none. */
u64 dynamic_value(const struct link_map *map, i64 tag);
void *dynamic_table(const struct link_map *map, i64 tag);

/* files.c. These want the lock. */

struct file_identity identity_of(const struct stat *status);
bool is_same_file(struct file_identity one, struct file_identity other);
/* Tells the command of the file that was opened as `name`. NULL if there is no room. */
struct module_record *announce_file(const char *name, u32 kind, struct module_span span);
void remember_unloaded(struct module_record *record);
/* Wakes the command. */
void ring_doorbell(void);
/* Waits for the command to raise a flag, and gives whether it has. */
bool await_flag(u32 *flag);
/* Waits until the command holds the file open, so that it can be deleted without harm. */
void await_taking(struct module_record *record);

/* process_record.c. These want the lock, once there is more than one thread. */

void announce_process(void);
void announce_signal_return(u64 address);
void announce_thread(void);
void announce_pause(void);

#pragma GCC visibility pop
