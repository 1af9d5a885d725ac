/* The memory that the recorder shares with the command.
 *
 * It is System V segments: one for the control block, and a series of ever larger ones each for
 * the sample slots and for the heap. A process maps one when it first needs it.
 *
 * build/layout.rs translates this file into the command's Rust, so it keeps to plain forms:
 *   #define   one line, a string or a u64
 *   enum      all with values (sizes, usize in Rust) or all without (tags, u32)
 *   struct    members of char, the integer types below and other structs, and arrays of them */
#pragma once

/* What the hooks know of an arc table. */
#define TABLE_MASK 40
#define TABLE_ARCS 64
#define ARC_CALLER 0
#define ARC_CALLEE 8
#define ARC_CALLS 16
#define ARC_SIZE 32
/* An arc's place comes from the upper half of caller * callee * HASH_FACTOR. */
#define HASH_FACTOR 0x61c88647
/* An arc is warm when the lowest byte of its count is 0 again, and from then on waits for a stub. */
#define WARM_CALLS 256

/* What they know of `wiped_on_fork`, which they may read before the loader has relocated us. */
#define GATE_TABLE_OFFSET 0
#define GATE_MODE 8

/* The thunks that calls into libraries pass through. */
#define MOST_THUNKS 16384
#define THUNK_SHIFT 4
#define THUNK_BYTES (1 << THUNK_SHIFT)

/* Values of `hook_mode`. A forked child finds it wiped to zero. */
#define HOOK_NOT_SET_UP 0
#define HOOK_COUNTING 1
#define HOOK_CHECKING_MODULES 2
#define HOOK_OFF 3

/* The thunks that timed calls return through. */
#define RETURN_THUNK_BYTES 32
#define MOST_RETURN_THUNKS 4096

#ifndef __ASSEMBLER__
#include <stddef.h>
#include <stdint.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int32_t i32;
typedef int64_t i64;

#define CONTROL_VARIABLE "CARGO_GPROF_RECORDER"
/* Words parted by spaces. A program that has them in a row among its arguments is not recorded. */
#define UNRECORDED_VARIABLE "CARGO_GPROF_UNRECORDED"

enum {
    HEAP_SEGMENTS = 10,
    SLOT_SEGMENTS = 6,
    /* A heap reference holds its segment above this bit and its offset below. 0 is none. */
    SEGMENT_SHIFT = 40,
    /* As many as their segments hold. */
    MOST_SLOTS = 2730,
    MOST_MODULES = 2048,
    STACK_WORDS = 8192,
    MOST_OUTER = 2048,
    MOST_PLANNED_MEBIBYTES = 64,
    MOST_UNCOUNTED_IMPORTERS = 256,
    MOST_KNOWN_CODE = 256,
    /* On each side of a system call instruction. */
    MOST_MOVED_BYTES = 16,
    MOST_WINDOW_BYTES = 34,
};

enum { SLOT_FREE, SLOT_WRITING, SLOT_READY };

struct segment_record {
    u32 id;
    /* 0 if there is no such segment. */
    u64 bytes;
};

struct file_identity {
    u64 device, inode, modified_nanoseconds;
    /* Moves with every write, but also with a rename. 0 if too recent to rule out a later write. */
    u64 changed_nanoseconds;
};

/* Whether a file makes system calls. Those that are planned have a `guard_plan`. */
enum { CALLS_UNCERTAIN, CALLS_NONE, CALLS_PLANNED };

struct known_code {
    struct file_identity identity;
    u32 answer, plan_id;
};

struct control {
    /* A futex that the command sleeps on. */
    u32 doorbell;
    /* Set while the command is awake, and so busy rather than stopped or gone. */
    u32 is_awake;
    /* Set once the command no longer listens. */
    u32 closed;
    struct segment_record heap[HEAP_SEGMENTS], slots[SLOT_SEGMENTS];
    /* The nearer this many are taken, the fewer samples threads take. The other slots are a reserve. */
    u32 usual_slots;
    /* Set under qemu-user. */
    u32 is_emulated;
    u64 tick_nanoseconds;
    /* Between two samples, as asked for. */
    u64 interval_nanoseconds;
    /* The same for a thread that has plenty of them; 0 if the rate is fixed. */
    u64 slow_interval_nanoseconds;
    /* How many signals a precise clock may send before it is renewed; 0 if there are no such clocks. */
    u32 signals_for_a_clock;
    /* How many the command has. It has tried what they allow. */
    u32 seccomp_filters;
    /* Whether threads are to have wall-clock timers, where every system call can be guarded. */
    u32 wants_timers;
    u32 known_code_count;
    u64 clocks_started;
    /* The median of how late the precise clock's signals come on this machine. */
    u64 latency_nanoseconds;
    u64 heap_used;
    /* A reference into the page that small blocks come from, unless it is at the start of one. */
    u64 next_small_block;
    /* Lists through the heap, newest first. The command takes them whole. */
    u64 new_modules;
    u64 new_tables;
    u64 new_ledgers;
    u64 new_processes;
    /* Module records without a number, whose `has_plan` is answered with one of CALLS_*. */
    u64 new_guard_requests;
    u64 new_import_requests;
    /* The reference of the `timing_plan`, or 0. */
    u64 timing_plan;
    /* Whether ticks are the time-stamp counter's. Else they are CLOCK_MONOTONIC's. */
    u32 has_counter;
    u32 follows_tasks;
    u64 new_task_logs, new_waker_stacks;
    u64 dropped_task_events;
    u64 modules_numbered;
    u64 processes;
    u64 pauses;
    u64 dropped_calls;
    u64 dropped_samples;
    u64 dropped_allocations;
    u64 unsampled_threads;
    u64 escaped_programs;
    u64 uncounted_libraries;
    /* Those that take `malloc` straight from a libc. */
    u64 isolated_libraries;
    /* Modules whose calls into prebuilt libraries could not all be counted: how many, and the first. */
    u64 uncounted_importer_count;
    u32 uncounted_importers[MOST_UNCOUNTED_IMPORTERS];
    /* Set where a limit that we share with the program is tight. */
    u32 has_few_addresses, has_few_signals, was_refused_locking;
    char library[64];
    u32 slot_states[MOST_SLOTS];
    struct known_code known_code[MOST_KNOWN_CODE];
};

enum { MODULE_PROGRAM, MODULE_LIBRARY, MODULE_VDSO, MODULE_RECORDER, MODULE_NOT_LOADABLE, MODULE_STUBS };

/* One file at one address. Processes share the record when one is forked from the other. */
struct module_record {
    u64 next;
    /* A futex: 1 once the command holds the file open. */
    u32 taken;
    /* From 1. */
    u32 number;
    u32 kind;
    u32 pid;
    /* Set before `taken`: whether there is a `stub_plan` for the file, and its segment. */
    u32 has_plan, plan_id;
    /* Set before `taken` too: the reference of the file's `detour_plan`, or 0. */
    u64 detour_plan;
    /* The `bias` of stubs is instead the place in the recorder that has their unwind rules. */
    u64 bias, start, end;
    /* The inode is 0 if the process could not reach the file. */
    struct file_identity identity;
    u64 path_bytes;
    char path[];
};

/* What it takes to look at a process's blocked threads from outside. */
struct process_record {
    u64 next;
    u64 pid_namespace;
    u32 pid;
    u32 program_module;
    u32 is_paused;
    u64 threads_started;
    /* Addresses in the process: where signal handlers return to, and its `module_list`. */
    u64 signal_return, module_list;
};

/* In the process's own memory. */
struct module_list {
    /* The reference of its `process_record`, which shows that the memory is still that process's. */
    u64 record;
    u64 count;
    u32 numbers[MOST_MODULES];
};

/* Set in `callee` while the arc's module is unloaded, so that the hooks do not match it. */
#define ARC_RETIRED (1ull << 63)
/* Set in `callee` if the arc's calls came by way of the arc before it, which has them on top of its own. */
#define ARC_FOLLOWS (1ull << 62)

struct arc {
    /* Return addresses: of the call, and of the callee's call to the hook. */
    u64 caller, callee;
    u64 calls;
    /* Module numbers; 0 for generated code. */
    u32 caller_module, callee_module;
};

/* What one thread at a time counts into. The hooks' is a hash table, whose last arc stays empty and
 * ends every probe. That of a module's stubs is a list, of which the first `used` are filled in.
 * It is followed by a u64 for each arc, with more of its calls: these counters take few cache lines. */
struct arc_table {
    u64 next;
    u64 pid_namespace;
    u32 pid;
    u32 program_module;
    u64 length;
    u64 used;
    /* Turns a hash into a byte offset in `arcs`. */
    u64 mask;
    /* 0 in a table of the hooks. */
    u32 stubbed_module, spare;
    /* All ones in a table of stubs, where it stands for an arc that matches no call. */
    u64 no_caller;
    struct arc arcs[];
};

/* A call instruction of five or six bytes. Places are offsets from the start of the planned code. */
struct planned_call {
    u32 start, end;
};

enum { PREFIX_BYTES = 12 };

struct planned_function {
    u32 start, end;
    struct planned_call hook;
    /* Whether that call comes first of all, after PREFIX_BYTES one-byte nops that belong to no function. */
    u32 has_prefix;
    /* Whether the hook is called after the prologue. */
    u32 has_frame;
    /* What is left to do once a call is counted. */
    u32 returns_at_once;
    i32 onward;
    /* The link-time address of a pointer that always leads here, or 0. */
    u64 pointer;
    /* Likewise of an import's slot, if the code at `onward` jumps through it after `lead_bytes` that can
     * run anywhere. Among those may be a comparison at `test_start`, and then a branch up to `branch_end`. */
    u64 tail_slot;
    u32 lead_bytes;
    u16 test_start, branch_end;
};

enum { REFUSED_NOTHING, REFUSED_BY_SYSTEM, REFUSED_CHANGED_CODE, REFUSED_NO_ROOM };

/* The functions in one file whose calls may go through stubs. Each plan is a segment of its own. */
struct stub_plan {
    /* Whole pages, from a link-time address. */
    u64 code_start, code_bytes, file_offset;
    u32 function_count, framed_count;
    /* The recorder's answers: how often it followed the plan, why it last did not, and the most call
     * sites that a process has given stubs. */
    u32 uses, refusal, most_sites;
    u32 spare;
    /* In the order of their addresses. */
    struct planned_function functions[];
};

/* A system call instruction. */
struct planned_site {
    /* From the start of the code. */
    u64 place;
    /* A bit for each place in `bytes` at which a 32-bit distance starts. */
    u64 distances;
    /* -1 unless it is certain which call it makes. */
    i32 number;
    /* How many of the bytes before and after it may move with it, and all those bytes. */
    u8 before, after;
    u8 bytes[MOST_WINDOW_BYTES];
};

/* The system calls in one file. Each plan is a segment of its own. */
struct guard_plan {
    /* The executable segment, from a link-time address. */
    u64 code_start, code_bytes, file_offset;
    u64 site_count;
    struct planned_site sites[];
};

/* Asks which of a module's calls lead into prebuilt libraries. */
struct import_request {
    u64 next;
    /* A futex. */
    u32 answered;
    /* The module that asks; and the number, and the address, that its thunks will have. */
    u32 module, number, spare;
    u64 first_thunk;
    /* The answer: the reference of an `import_plan`, or 0 if there is nothing to count. */
    u64 plan;
    /* All that are loaded, in the loader's order. */
    u64 module_count;
    u32 modules[];
};

/* A slot of the global offset table, and its relocation. All addresses in a plan are link-time ones. */
struct planned_import {
    u64 slot, relocation;
    /* Whether only the procedure linkage table reads it; whether patches lead other code past it. */
    u32 is_plts, is_patched;
};

/* Makes an instruction that takes a function's address read it from the addend of the relocation. */
struct code_patch {
    u64 address;
    u32 before, after;
    /* An index into the plan. */
    u32 import, spare;
};

/* It is in the heap, and its patches follow it. */
struct import_plan {
    u32 import_count, patch_count;
    u32 relocations_are_in_code, spare;
    struct planned_import imports[];
};

enum { DETOUR_ALLOCATOR, DETOUR_TIMED, DETOUR_EXECUTOR };

enum {
    DETOUR_PURPOSES = 3,
    MOST_REPLACED_CODE = 24,
    MOST_MOVED_CODE = 64,
    /* On x86-64, this much room ends in `call *-8(%rsp)`, by which a call that has moved is made. */
    ROOM_WITH_A_CALL = 9,
};

/* A function whose calls are to go by way of the recorder. */
struct planned_detour {
    /* The link-time address of the jump, and how many bytes of instructions make way for it. */
    u64 address;
    u32 room;
    /* Which part of the recorder it is for, and a word for that part. */
    u32 purpose;
    u64 argument;
    /* A bit for each byte of `moved` at which a branch's distance, or a link-time address, starts. */
    u64 distances, addresses;
    u8 replaced[MOST_REPLACED_CODE];
    /* Does what those did, and goes on into the function. It is written as if it were at `address`. */
    u8 moved[MOST_MOVED_CODE];
};

struct detour_plan {
    u32 count;
    /* The recorder's answers: how often it followed the plan, and how often it could not. */
    u32 uses, refusals;
    u32 spare;
    /* In the order of their addresses. */
    struct planned_detour detours[];
};

enum {
    MOST_TIMED_FUNCTIONS = 1024,
    MOST_RETURN_SITES = 4096,
    /* A histogram has two to the power of this many buckets for each doubling. */
    BUCKET_BITS = 5,
    DURATION_BUCKETS = 1408,
    SLOWEST_CALLS = 10,
    LOGGED_CALLS = 1024,
    TICK_SCALE_BITS = 32,
};

/* The call that the return thunk with the same number stands for. */
struct return_site {
    u64 device, inode;
    /* A link-time return address. The module is 0 for generated code. */
    u64 address;
    u32 module, is_ready;
};

struct timing_plan {
    /* The nanoseconds in a tick, shifted left by TICK_SCALE_BITS. */
    u64 tick_scale;
    /* When the command raises it, each table starts its slowest calls anew. */
    u32 epoch;
    /* Its place in the recorder's file. */
    u64 first_thunk;
    u64 new_logs, new_tables;
    u64 dropped_calls;
    u32 site_count, spare;
    struct return_site sites[MOST_RETURN_SITES];
};

struct slow_call {
    u64 start, nanoseconds;
    u32 thunk, tid;
    char thread_name[16];
};

/* The calls of one timed function, in one thread at a time. */
struct call_table {
    u64 next;
    u64 pid_namespace;
    u32 pid, program_module;
    /* The `argument` of its detours. */
    u32 function, epoch;
    /* Those that have ended include the abandoned ones, which are in no bucket. */
    u64 entered, ended, abandoned;
    /* How many are open on the thread's own stack. Only the outermost adds to the sum. */
    u64 nesting, nanoseconds;
    /* What the fastest of the slowest took. */
    u64 floor;
    struct slow_call slowest[SLOWEST_CALLS];
    u64 buckets[DURATION_BUCKETS];
};

struct logged_call {
    u64 start, nanoseconds;
    u32 function;
};

/* The outermost timed calls of one thread at a time. Each is known by its start, in ticks. */
struct call_log {
    u64 next;
    u64 pid_namespace;
    u32 pid, tid;
    /* The start is 0 while none is open. */
    u64 open_start;
    u32 open_function;
    /* Whoever samples the thread copies `open_start` here, and that call is logged when it ends. */
    u64 watched_start;
    u64 count;
    struct logged_call calls[LOGGED_CALLS];
};

/* What an async executor did. The first three have a task, and the last four a waker's data. */
enum {
    TASK_POLLED,
    TASK_LEFT,
    TASK_CANCELLED,
    THREAD_PARKED,
    THREAD_UNPARKED,
    /* The log has passed to the thread whose id is the `detail`. */
    THREAD_REPLACED,
    WAKER_CLONED,
    WAKER_DROPPED,
    WAKER_WOKE,
    WAKER_WOKE_BY_REFERENCE,
};

/* Whose waker it is: a spawned task's, that of a thread in `block_on`, or that of one future among
 * the many in a task. */
enum { WAKES_TASK, WAKES_THREAD, WAKES_PART };

/* The `argument` of an executor's detour: the event that a call is. */
struct executor_entry {
    u8 kind, waker;
    /* Whether its return is the event after that one. */
    u8 has_return;
};

struct task_event {
    u64 ticks, task;
    /* For a waker, the hash of its stack, or 0. For a task, its id. */
    u64 detail;
    u32 kind, waker;
};

enum {
    /* Where tokio keeps a task's id. It only tells a task from an earlier one at the same address. */
    TASK_ID_WORD = 5,
    CHUNK_EVENTS = 511,
    MOST_WAKER_FRAMES = 200,
};

/* A log is a circle of these, which grows while the command lags. */
struct task_chunk {
    /* The next one's reference, and its address in the process. */
    u64 next, next_address;
    /* One more than it holds once the thread has moved on, and 0 again once the command has. */
    u64 count;
    u64 spare;
    struct task_event events[CHUNK_EVENTS];
};

/* The events of one thread at a time. */
struct task_log {
    u64 next;
    u64 pid_namespace;
    u32 pid, program_module;
    u64 first_chunk;
    char thread_name[16];
};

struct waker_frame {
    u64 return_address;
    /* 0 for generated code. */
    u32 module;
};

/* Published once, before the first event that has its hash. */
struct waker_stack {
    u64 next;
    u64 hash;
    u32 count, is_cut;
    /* Innermost first. */
    struct waker_frame frames[];
};

enum { SAMPLED_BY_TICK, SAMPLED_BY_PERF_EVENT, SAMPLED_BY_TIMER };

struct sample {
    u32 pid, tid;
    char thread_name[16];
    /* By CLOCK_MONOTONIC. */
    u64 moment;
    /* The CPU time that it stands for, and what sampling has taken since the thread's last one. */
    u64 user_nanoseconds, kernel_nanoseconds, recorder_nanoseconds;
    /* What samples the thread's user code. */
    u32 clock;
    /* Whether that keeps the slow interval. */
    u32 is_slowed;
    /* The start of the timed call that it falls in, or 0, and the reference of that call's log. */
    u64 call_start, call_log;
    u64 pc, sp, fp, lr;
    /* Where signal handlers return to. */
    u64 signal_return;
    u64 stack_start;
    u64 stack_words;
    /* The frame that `outer` goes on from: its stack pointer, or on AArch64 its frame pointer. */
    u64 outer_frame, outer_count;
    u64 module_count;
    /* Module numbers, the program's first. */
    u32 modules[MOST_MODULES];
    u64 stack[STACK_WORDS];
    /* The return addresses beyond the copy. 0 stands for a gap. */
    u64 outer[MOST_OUTER];
};

enum {
    /* A process's later threads are added up. */
    HEAP_THREADS = 192,
    /* Each further chunk holds twice as many. */
    FIRST_CHUNK_SITES = 64,
    HEAP_CHUNKS = 20,
    MOST_HEAP_FRAMES = 2048,
};

/* A node in the tree of the stacks that have allocated, with the blocks that its own call made. */
struct heap_site {
    /* From 1. The root of a stack has the caller 0. */
    u32 number, caller;
    /* An index into the ledger's threads. */
    u32 thread;
    u32 module;
    /* A return address. */
    u64 address;
    u64 allocations, bytes, temporary, live;
    /* What was live at the peak with the number `peak_seen`. If there has been a later one, `live` was. */
    u64 at_peak, peak_seen;
};

enum { ENTRY_ALLOCATES, ENTRY_STORES_BLOCK, ENTRY_COPIES_TEXT, ENTRY_REALLOCATES, ENTRY_RESIZES_IN_PLACE, ENTRY_FREES };

enum { NO_ARGUMENT = 255 };

/* The `argument` of an allocator's detour: what the function does, and which of its arguments are
 * the block (or where to store that), the size, and a count that the size is multiplied by. */
struct allocator_entry {
    u8 action, block, size, count;
};

struct heap_thread {
    u32 tid;
    char name[16];
};

/* The allocations of one process. It fills a page, which the command can give back. */
struct heap_ledger {
    u64 next;
    u64 pid_namespace;
    u32 pid;
    u32 program_module, allocator_module;
    u32 thread_count;
    u64 site_count;
    /* The most bytes that were ever live, and how often that has risen. */
    u64 peak, peak_number;
    /* The bytes that are live, and the most since the command last set that to 0. */
    u64 live, recent_peak;
    /* Of the whole process, once it has come to `exit`. */
    u64 resident_peak;
    /* References of arrays of sites. */
    u64 chunks[HEAP_CHUNKS];
    struct heap_thread threads[HEAP_THREADS];
    u64 spare[2];
};

_Static_assert(MOST_RETURN_SITES == MOST_RETURN_THUNKS, "one for each");
_Static_assert(sizeof(struct heap_ledger) == 4096, "a page");
_Static_assert(offsetof(struct arc_table, mask) == TABLE_MASK, "the hooks rely on it");
_Static_assert(offsetof(struct arc_table, arcs) == TABLE_ARCS, "the hooks rely on it");
_Static_assert(offsetof(struct arc, callee) == ARC_CALLEE, "the hooks rely on it");
_Static_assert(offsetof(struct arc, calls) == ARC_CALLS, "the hooks rely on it");
_Static_assert(sizeof(struct arc) == ARC_SIZE, "the hooks rely on it");
#endif
