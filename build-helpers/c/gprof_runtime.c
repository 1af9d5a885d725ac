/* The profiling runtime of a program that was compiled with -pg, in place of glibc's.
 *
 * It counts every call, samples every thread, and writes a standard gmon.out at exit, on SIGINT and
 * SIGTERM, and on a crash. It serves x86-64, AArch64 and 32-bit ARM, with glibc or musl. On other
 * processors it starts glibc's runtime, and makes SIGINT and SIGTERM write that one's file.
 *
 * Link it into the program; nothing calls it, and the link needs no -pg. It compiles as C99 and as
 * C++, without -flto and sanitizers. Of several copies in one link, the first does the work.
 *   -DGPROF_CLEAN_EXIT=0   leaves the signals that end a program alone
 *   -DGPROF_RUST=1         says that `main` is Rust's
 *   -DGPROF_IN_LIBRARY=1   is for a shared library, which needs hooks only with musl
 *
 * From cargo-gprof, under the MIT licence. */

#ifndef _GNU_SOURCE
#define _GNU_SOURCE 1
#endif

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#if !(defined(GPROF_IN_LIBRARY) && defined(__GLIBC__))

#ifndef GPROF_CLEAN_EXIT
#define GPROF_CLEAN_EXIT 1
#endif
#ifndef GPROF_RUST
#define GPROF_RUST 0
#endif
#ifndef SYS_timer_settime
#define SYS_timer_settime SYS_timer_settime32
#endif

#if (defined(__x86_64__) && defined(__LP64__)) || defined(__aarch64__) || defined(__arm__)
#define HAS_OWN_HOOKS 1
/* cargo-gprof knows the runtime by this section, and takes the time in it for overhead. */
#define OWN_CODE no_instrument_function, section(".gprof.hooks")
#else
#define HAS_OWN_HOOKS 0
#define OWN_CODE no_instrument_function
#endif

#define STATIC static __attribute__((OWN_CODE))
#define EXPORTED __attribute__((weak, OWN_CODE, visibility("default")))
#define SHARED_BY_COPIES __attribute__((weak, used, OWN_CODE, visibility("hidden")))
#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define EXCHANGE(place, value) __atomic_exchange_n(&(place), value, __ATOMIC_SEQ_CST)
#define ADD(place, amount) __atomic_add_fetch(&(place), amount, __ATOMIC_RELAXED)

#ifdef __cplusplus
extern "C" {
#endif

typedef uintptr_t word;

extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));
extern const char _etext[] __attribute__((visibility("hidden")));
/* Another file may define this, to keep the profiler off in programs that run during a build. */
extern int gprof_stays_idle(void) __attribute__((weak));

/* ---- What every processor needs. Most of it runs in signal handlers. ---- */

static pid_t signalled_process;
static volatile sig_atomic_t fatal_signal;

/* A process id rather than a flag, so that a forked child starts afresh. */
STATIC int is_first_to_claim(pid_t *claim) {
    return EXCHANGE(*claim, getpid()) != getpid();
}

STATIC int has_handler(int number, void (*handler)(int)) {
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == handler;
}

STATIC void set_handler(int number, void (*handler)(int)) {
    struct sigaction action;
    memset(&action, 0, sizeof action);
    action.sa_handler = handler;
    action.sa_flags = SA_RESTART | SA_ONSTACK;
    sigfillset(&action.sa_mask);
    sigaction(number, &action, NULL);
}

STATIC void receive(int number, void (*handler)(int)) {
    sigset_t only;
    set_handler(number, handler);
    sigemptyset(&only);
    sigaddset(&only, number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
}

STATIC void die(void) {
    receive(fatal_signal, SIG_DFL);
    raise(fatal_signal);
    _exit(128 + fatal_signal); /* A container's PID 1 cannot be killed by its own signal. */
}

STATIC void wait_for_death(void) {
    for (;;) pause();
}

/* Signals this thread. The system call, since timer_create needs -lrt before glibc 2.34. */
STATIC int start_timer(clockid_t clock, int number, long first_ns, long period_ns) {
    struct {
        void *value;
        int number, notify, thread, padding[12];
    } event = {NULL, number, SIGEV_THREAD_ID, (int)syscall(SYS_gettid), {0}};
    const long times[4] = {0, period_ns, 0, first_ns};
    int timer;
    if (syscall(SYS_timer_create, clock, &event, &timer)) return -1;
    syscall(SYS_timer_settime, timer, 0, times, NULL);
    return timer;
}

STATIC char *append(char *end, const char *text) {
    while ((*end = *text++)) end++;
    return end;
}

STATIC char *append_number(char *end, unsigned number) {
    const char digit[2] = {(char)('0' + number % 10), 0};
    return append(number < 10 ? end : append_number(end, number / 10), digit);
}

static char profile_path[PATH_MAX + 64];

/* Sets `profile_path`, and tells whether this process has a file of its own. */
STATIC int choose_path(void) {
    const char *prefix = getauxval(AT_SECURE) ? NULL : getenv("GMON_OUT_PREFIX");
    int has_prefix = prefix && strlen(prefix) < PATH_MAX;
    char *end = append(profile_path, has_prefix ? prefix : "gmon.out");
    if (has_prefix) append_number(append(end, "."), (unsigned)getpid());
    return has_prefix;
}

#if HAS_OWN_HOOKS

/* ---- The profile in memory ---- */

enum { BIN_BYTES = 4, ARCS_IN_A_CHUNK = 1600, SIGNAL_STACK_BYTES = 256 << 10 };

struct arc {
    word caller, callee;
    struct arc *next;
    word calls, carries; /* Only 32-bit counts carry. */
};

/* A hash table whose arcs never move, since an interrupted hook may point to one. */
struct table {
    struct arc **buckets, *spare, *spare_end;
};

/* Outlives its thread, and then serves a new one. */
struct thread {
    struct table arcs;
    struct thread *next;
    pid_t id;
    int timers[2];
    char *signal_stack;
    /* As they were at its last sample. */
    long sleeps;
    int64_t sampled_ns;
};

/* What the descendants of a process see of it. */
struct shared {
    int is_written;
    pid_t writer;
};

struct process {
    pid_t id;
    struct thread *threads, *last_probed;
    uint32_t *bins;
    int64_t used_ns, resumed_ns, used_at_fork_ns;
    /* As it was at the fork. */
    struct process *parent;
    struct shared *shared;
};

/* What the hooks read. The assembly and the recorder know the order. */
__attribute__((weak, used, visibility("hidden"))) struct gprof_hooks {
    /* Set by cargo-gprof's recorder, which then does all the work. */
    void (*recorders_mcount)(void), (*recorders_fentry)(void), (*recorders_moncontrol)(int);
    /* Of `buckets` from the thread pointer, or 0 unless calls are being counted. Naming the variable
     * in the hooks would force static thread-local storage on a library that has this file. */
    word buckets_offset;
    word bucket_mask, has_xsave;
} gprof_hooks = {NULL, NULL, NULL, 0, 0, 0};

static __thread struct arc **buckets;
static __thread volatile sig_atomic_t is_in_runtime;

static struct process *process, *first_process;
static word text_start, text_bytes, code_start;
static word page_bytes;
static long tick_ns;
/* Tells the files of this run's processes from those of other runs. */
static uint32_t run_id;
static int has_lost_calls;
/* For each bin, whether a counted call or a call of the hook returns there. */
static char *is_counted_return;
static pid_t writing_process, finished_process;

STATIC void *allocate(size_t bytes, int sharing) {
    int flags = sharing | MAP_ANONYMOUS | MAP_NORESERVE;
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

STATIC uint64_t change_mask(uint64_t mask) {
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &mask, sizeof mask);
    return mask;
}

STATIC int64_t nanoseconds(clockid_t clock) {
    struct timespec time = {0, 0};
    clock_gettime(clock, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

STATIC int has_ended(pid_t process_id, pid_t thread_id) {
    return syscall(SYS_tgkill, process_id, thread_id, 0) && errno == ESRCH;
}

STATIC int is_in_program(word address) {
    return address >= code_start && address - text_start < text_bytes;
}

/* ---- Counting ---- */

#define BUCKET(caller, callee) ((((caller) + 2 * (callee)) * 0x61c88647 >> 12) & gprof_hooks.bucket_mask)

STATIC void add_calls(struct table *table, word caller, word callee, uint64_t calls) {
    struct arc **bucket = &table->buckets[BUCKET(caller, callee)], *arc = *bucket;
    while (arc && (arc->caller != caller || arc->callee != callee)) arc = arc->next;
    if (!arc) {
        if (table->spare == table->spare_end) {
            arc = (struct arc *)allocate(ARCS_IN_A_CHUNK * sizeof *arc, MAP_PRIVATE);
            has_lost_calls |= !arc;
            if (!arc) return;
            table->spare = arc;
            table->spare_end = arc + ARCS_IN_A_CHUNK;
        }
        arc = table->spare++;
        arc->caller = caller;
        arc->callee = callee;
        arc->next = *bucket;
        STORE(*bucket, arc);
    }
    arc->calls += (word)calls;
    arc->carries += (arc->calls < (word)calls) + (sizeof(word) == 4 ? (word)(calls >> 32) : 0);
}

#define FUNCTION(name) ".type " #name ", %function\n" #name ":\n"
#ifdef __GLIBC__
#define HOOK(name) ".weak " #name "\n.hidden " #name "\n" FUNCTION(name)
#else /* musl has no hook for the program's libraries. */
#define HOOK(name) ".weak " #name "\n" FUNCTION(name)
#endif
#define IN_HOOK_SECTION ".pushsection .gprof.hooks, \"ax\", %progbits\n.p2align 4\n"

#if defined(__x86_64__)

/* The hooks run before the callee has used its arguments, so they keep every register, and the stack
 * may be misaligned. One instruction counts the call, so a signal handler cannot lose it.
 *   mcount      runs after the callee's prologue: the caller is at 8(%rbp).
 *   __fentry__  runs first: the caller is the next word on the stack. A nested function pushes %r10
 *               first, which matches no arc, and pops it where the hook returns. */
#define COUNT(caller, miss)                                                                       \
    "mov %fs:(%rcx), %rcx; test %rcx, %rcx; jz " miss "\n"                                        \
    "mov (%rsp), %rax; add %rax, %rax; add " caller ", %rax\n"                                    \
    "imul $0x61c88647, %rax; shr $12, %rax; and gprof_hooks+32(%rip), %rax\n"                     \
    "mov (%rcx,%rax,8), %rax\n"                                                                   \
    "1: test %rax, %rax; jz " miss "\n"                                                           \
    "mov " caller ", %rcx; cmp %rcx, (%rax); jne 2f; mov (%rsp), %rcx; cmp %rcx, 8(%rax); jne 2f\n" \
    "addq $1, 24(%rax); mov -8(%rsp), %rax; mov -16(%rsp), %rcx; ret\n"                           \
    "2: mov 16(%rax), %rax; jmp 1b\n"
#define ENTER(recorders)                                                                          \
    ".byte 0xf3, 0x0f, 0x1e, 0xfa\n" /* endbr64 */                                                \
    "cmpq $0, " recorders "; je 1f; jmp *" recorders "\n"                                         \
    "1: mov %rax, -8(%rsp); mov %rcx, -16(%rsp); mov gprof_hooks+24(%rip), %rcx\n"                \
    "test %rcx, %rcx; jz .Lgprof_off\n"

__asm__(IN_HOOK_SECTION ".cfi_startproc\n" HOOK(mcount) HOOK(_mcount)
        ENTER("gprof_hooks(%rip)") COUNT("8(%rbp)", "3f")
        "3: mov 8(%rbp), %rax; jmp gprof_missed\n"
        ".size mcount, . - mcount\n.size _mcount, . - _mcount\n.p2align 4\n" HOOK(__fentry__)
        ENTER("gprof_hooks+8(%rip)") COUNT("8(%rsp)", "3f")
        "3: mov 8(%rsp), %rax; mov (%rsp), %rcx; cmpw $0x5a41, (%rcx); jne gprof_missed\n"
        "mov gprof_hooks+24(%rip), %rcx; test %rcx, %rcx; jz .Lgprof_off\n" COUNT("16(%rsp)", "3f")
        "3: mov 16(%rsp), %rax; jmp gprof_missed\n"
        ".Lgprof_off: mov -8(%rsp), %rax; mov -16(%rsp), %rcx; ret\n"
        ".size __fentry__, . - __fentry__\n"
        /* The caller is in %rax. XSAVE keeps the arguments in %xmm, %ymm and %zmm registers. */
        FUNCTION(gprof_missed)
        "sub $16, %rsp; push %rbp; .cfi_def_cfa_offset 32; .cfi_offset %rbp, -32\n"
        "mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"
        "push %rdx; push %rsi; push %rdi; push %r8; push %r9; push %r10; push %r11\n"
        "mov %rax, %rdi; mov 24(%rbp), %rsi; sub $1664, %rsp; and $-64, %rsp; xor %edx, %edx\n"
        ".irp at, 512, 520, 528, 536, 544, 552, 560, 568; mov %rdx, \\at(%rsp); .endr\n"
        "cmpq $0, gprof_hooks+40(%rip); je 1f\n"
        "mov $0x46, %eax; xsave (%rsp); call gprof_count_slowly\n"
        "mov $0x46, %eax; xor %edx, %edx; xrstor (%rsp); jmp 2f\n"
        "1: fxsave (%rsp); call gprof_count_slowly; fxrstor (%rsp)\n"
        "2: lea -56(%rbp), %rsp\n"
        "pop %r11; pop %r10; pop %r9; pop %r8; pop %rdi; pop %rsi; pop %rdx\n"
        "pop %rbp; add $16, %rsp; .cfi_def_cfa %rsp, 8; jmp .Lgprof_off\n"
        ".size gprof_missed, . - gprof_missed\n.cfi_endproc\n"
        /* What libc gives the kernel for a signal handler to return to. */
        FUNCTION(gprof_sigreturn) "mov $15, %rax; syscall\n"
        ".size gprof_sigreturn, . - gprof_sigreturn\n.popsection");
extern void gprof_sigreturn(void) __attribute__((visibility("hidden")));

#elif defined(__aarch64__)

/* An ordinary call, after the callee has set up its frame record. `hint 7` is xpaclri. */
__asm__(IN_HOOK_SECTION HOOK(mcount) HOOK(_mcount) ".cfi_startproc\n"
        "hint 34; adrp x16, gprof_hooks; ldr x16, [x16, :lo12:gprof_hooks]; cbz x16, 1f; br x16\n"
        "1: mov x1, x30; .cfi_register x30, x1\n"
        "ldr x30, [x29, 8]; hint 7; mov x0, x30; mov x30, x1; b gprof_count\n"
        ".cfi_endproc\n.size mcount, . - mcount\n.size _mcount, . - _mcount\n.popsection");

#else

/* __gnu_mcount_nc runs with the callee's own lr pushed, pops that, and keeps the arguments.
 * clang calls mcount, in the ordinary way; its frame record is at r7 in Thumb code, else at r11. */
__asm__(IN_HOOK_SECTION ".syntax unified\n.arm\n" HOOK(__gnu_mcount_nc)
        "push {r0-r4, lr}; mov r4, sp; mov r1, lr; ldr r0, [sp, #24]; bic sp, sp, #7\n"
        "bl gprof_count_quickly; cmp r0, #0; bne 1f\n"
#ifdef __ARM_PCS_VFP
        "vpush {d0-d7}\n"
#endif
        "ldr r0, [r4, #24]; ldr r1, [r4, #20]; bl gprof_count_slowly\n"
#ifdef __ARM_PCS_VFP
        "vpop {d0-d7}\n"
#endif
        "1: mov sp, r4; pop {r0-r4, ip, lr}; bx ip\n"
        ".size __gnu_mcount_nc, . - __gnu_mcount_nc\n" HOOK(mcount)
        "mov r1, lr; tst lr, #1; ldrne r0, [r7, #4]; ldreq r0, [r11, #4]; b gprof_count\n"
        ".size mcount, . - mcount\n.popsection\n"
#ifdef __thumb__
        ".thumb"
#endif
);

#endif

/* GNU gprof drops a call that comes from no function of the program, so those come from here. */
__asm__(IN_HOOK_SECTION FUNCTION(gprof_outside_caller)
        ".space 16\n.size gprof_outside_caller, 16\n"
        /* The C functions come between these two. */
        ".subsection 1\n.p2align 2\n" FUNCTION(gprof_end) ".space 4\n.size gprof_end, 4\n.popsection\n"
        /* The note through which the recorder finds `gprof_hooks`. */
        ".pushsection .note.gprof, \"a\", %note\n.balign 4\n.long 12, 4, 1\n.asciz \"cargo-gprof\"\n"
        ".long gprof_hooks - .\n.popsection");
extern void gprof_outside_caller(void) __attribute__((visibility("hidden")));
extern void gprof_end(void) __attribute__((visibility("hidden")));
#define OUTSIDE_CALLER ((word)gprof_outside_caller & ~(word)1)

STATIC word thread_pointer(void) {
#if defined(__x86_64__)
    word pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
#elif defined(__arm__) && __ARM_ARCH >= 7 /* clang would call libc for it. */
    word pointer;
    __asm__("mrc p15, 0, %0, c13, c0, 3" : "=r"(pointer));
    return pointer;
#else
    return (word)__builtin_thread_pointer();
#endif
}

static __thread struct thread *this_thread;
STATIC void adopt_this_thread(void);
STATIC void keep_handlers(void);

/* A thread's first call along an arc. With a `callee` of 0, it only makes the thread known. */
SHARED_BY_COPIES void gprof_count_slowly(word caller, word callee) {
    if (!LOAD(process) || is_in_runtime) return;
    int saved_errno = errno;
    uint64_t mask = change_mask(~(uint64_t)0);
    is_in_runtime = 1;
    buckets = NULL; /* The program may have its own, counted `mmap` or `memset`. */
    if (!this_thread) adopt_this_thread();
    has_lost_calls |= !this_thread;
    if (this_thread && callee) add_calls(&this_thread->arcs, caller, callee, 1);
    if (is_in_program(caller)) is_counted_return[(caller - text_start) / BIN_BYTES] = 1;
    if (is_in_program(callee)) is_counted_return[(callee - text_start) / BIN_BYTES] = 1;
    keep_handlers();
    buckets = this_thread ? this_thread->arcs.buckets : NULL;
    is_in_runtime = 0;
    change_mask(mask);
    errno = saved_errno;
}

#if !defined(__x86_64__)
/* Gives 0 for a new arc. The addition is atomic only for the sake of signal handlers. */
SHARED_BY_COPIES int gprof_count_quickly(word caller, word callee) {
    word offset = __atomic_load_n(&gprof_hooks.buckets_offset, __ATOMIC_RELAXED);
    if (!offset) return 1;
    struct arc **mine = *(struct arc ***)(thread_pointer() + offset);
    struct arc *arc = mine ? mine[BUCKET(caller, callee)] : NULL;
    while (arc && (arc->caller != caller || arc->callee != callee)) arc = arc->next;
    if (arc && !ADD(arc->calls, 1)) ADD(arc->carries, 1);
    return arc != NULL;
}

SHARED_BY_COPIES void gprof_count(word caller, word callee) {
    if (!gprof_count_quickly(caller, callee)) gprof_count_slowly(caller, callee);
}
#endif

/* ---- From a sample in a library to the place in the program that called it ---- */

struct frame {
    word pc, sp, fp, lr;
    word readable_page;
};

/* Every signal is blocked already, so the call only tests the address. */
STATIC int read_stack(struct frame *frame, word address, word *value) {
    word page = address & ~(page_bytes - 1);
    if (address % sizeof(word) || !page) return 0;
    if (page != frame->readable_page && syscall(SYS_rt_sigprocmask, SIG_BLOCK, page, NULL, 8)) return 0;
    frame->readable_page = page;
    *value = *(const word *)address;
    return 1;
}

/* Without the Thumb bit, or AArch64's pointer authentication code. */
STATIC word plain(word address) {
#if defined(__aarch64__)
    __asm__("mov x30, %0; hint 7; mov %0, x30" : "+r"(address) : : "x30");
#elif defined(__arm__)
    address &= ~(word)1;
#endif
    return address;
}

#if defined(DLFO_EH_SEGMENT_TYPE) && !defined(__arm__)

#if defined(__x86_64__)
enum { DWARF_FP = 6, DWARF_SP = 7, DWARF_RETURN = 16 };
#else
enum { DWARF_FP = 29, DWARF_SP = 31, DWARF_RETURN = 30 };
#endif

/* Offsets from the canonical frame address; 0 for a register that is not saved. */
struct rules {
    long base, offset, saved_fp, saved_return;
};

STATIC long leb128(const unsigned char **at, int is_signed) {
    unsigned long value = 0, shift = 0, byte;
    do {
        byte = *(*at)++;
        value |= (byte & 127) << shift;
        shift += 7;
    } while (byte & 128);
    return (long)(is_signed && (byte & 64) ? value | ~0ul << shift : value);
}

STATIC long fixed(const unsigned char *at, size_t bytes) {
    int32_t value = 0;
    memcpy(&value, at, bytes);
    return value;
}

/* Runs call frame instructions up to `distance` bytes into the function. 0 at an unusual one. */
STATIC int run_cfi(const unsigned char *at, const unsigned char *end, long distance, const long factors[2],
                   struct rules *rules) {
    struct rules remembered = *rules;
    while (at < end && distance >= 0) {
        long code = *at++, operand = code & 63, changed = -1, offset = 0;
        switch (code < 64 ? code : code & 192) {
        case 0x00: case 0x2d: break; /* nop, negate_ra_state */
        case 0x40: distance -= operand * factors[0]; break; /* advance_loc */
        case 0x02: case 0x03: distance -= fixed(at, (size_t)code - 1) * factors[0], at += code - 1; break;
        case 0x80: changed = operand, offset = leb128(&at, 0); break; /* offset */
        case 0x05: case 0x11: changed = leb128(&at, 0), offset = leb128(&at, code == 0x11); break;
        case 0xc0: changed = operand; break; /* restore */
        case 0x06: case 0x07: case 0x08: changed = leb128(&at, 0); break;
        case 0x0a: remembered = *rules; break;
        case 0x0b: *rules = remembered; break;
        case 0x0c: rules->base = leb128(&at, 0), rules->offset = leb128(&at, 0); break; /* def_cfa */
        case 0x0d: rules->base = leb128(&at, 0); break;
        case 0x0e: rules->offset = leb128(&at, 0); break;
        case 0x2e: leb128(&at, 0); break; /* args_size */
        default: return 0;
        }
        if (changed == DWARF_FP) rules->saved_fp = offset * factors[1];
        if (changed == DWARF_RETURN) rules->saved_return = offset * factors[1];
    }
    return 1;
}

/* Goes to the caller by .eh_frame. libgcc's unwinder is not safe in a signal handler. */
STATIC int unwind(struct frame *frame, int is_innermost) {
    struct dl_find_object library;
    word pc = frame->pc - !is_innermost;
    if (_dl_find_object((void *)pc, &library) || !library.dlfo_eh_frame) return 0;
    const unsigned char *index = (const unsigned char *)library.dlfo_eh_frame, *entry = index + 12;
    if (memcmp(index, "\x01\x1b\x03\x3b", 4) || !fixed(index + 8, 4)) return 0;
    for (long count = fixed(index + 8, 4); count > 1; count -= count / 2)
        if ((word)index + (word)fixed(entry + count / 2 * 8, 4) <= pc) entry += count / 2 * 8;
    const unsigned char *fde = index + fixed(entry + 4, 4), *cie = fde + 4 - fixed(fde + 4, 4);
    long distance = (long)(pc - (word)index) - fixed(entry, 4), factors[2];
    if (distance < 0 || distance >= fixed(fde + 12, 4) || cie[9] != 'z') return 0;

    const unsigned char *common = cie + 10 + strlen((const char *)cie + 9), *own = fde + 16;
    factors[0] = leb128(&common, 0);
    factors[1] = leb128(&common, 1);
    common += 2 + common[1]; /* Past the return register and the augmentation. */
    own += 1 + own[0];
    struct rules rules = {0, 0, 0, 0};
    if (!run_cfi(common, cie + 4 + fixed(cie, 4), distance, factors, &rules) ||
        !run_cfi(own, fde + 4 + fixed(fde, 4), distance, factors, &rules) ||
        (rules.base != DWARF_SP && rules.base != DWARF_FP))
        return 0;
    word cfa = (rules.base == DWARF_SP ? frame->sp : frame->fp) + (word)rules.offset;
    if (rules.saved_fp && !read_stack(frame, cfa + (word)rules.saved_fp, &frame->fp)) return 0;
    if (rules.saved_return && !read_stack(frame, cfa + (word)rules.saved_return, &frame->lr)) return 0;
    frame->pc = plain(frame->lr);
    frame->sp = cfa;
    frame->lr = 0;
    return 1;
}

#else
#define unwind(frame, is_innermost) 0
#endif

/* Whether a call that may have led into a library returns to `address`. */
STATIC int follows_library_call(word address) {
    const unsigned char *end = (const unsigned char *)plain(address);
    if (!is_in_program((word)end) || !is_in_program((word)end - 8)) return 0;
    if (OUTSIDE_CALLER < (word)end && (word)end <= (word)gprof_end) return 0;
    if (is_counted_return[((word)end - text_start) / BIN_BYTES]) return 0;
#if defined(__x86_64__)
    for (int bytes = 2; bytes <= 7; bytes++)
        if (end[-bytes] == 0xff && (end[1 - bytes] & 0x38) == 0x10) return 1;
    return end[-5] == 0xe8;
#elif defined(__aarch64__)
    return (end[-1] & 0xfc) == 0x94 || (end[-1] == 0xd6 && end[-2] == 0x3f);
#else
    if (address & 1) return ((end[-3] & 0xf8) == 0xf0 && end[-1] >= 0xc0) || (end[-1] == 0x47 && end[-2] >= 0x80);
    return (end[-1] & 15) == 11 || end[-1] == 0xfa || (end[-2] == 0x2f && (end[-4] & 0xf0) == 0x30);
#endif
}

/* An address in the instruction of the program that is running or calling, or else 0. Where there
 * are no unwind tables, it takes the innermost return address that is on the stack. */
STATIC word place_in_program(const mcontext_t *registers) {
    enum { DEEPEST_STACK = 256, MOST_WORDS_SCANNED = 16 << 10 };
#if defined(__x86_64__)
    const greg_t *saved = registers->gregs;
    struct frame frame = {(word)saved[REG_RIP], (word)saved[REG_RSP], (word)saved[REG_RBP], 0, 0};
#elif defined(__aarch64__)
    struct frame frame = {registers->pc, registers->sp, registers->regs[29], registers->regs[30], 0};
#else
    struct frame frame = {registers->arm_pc, registers->arm_sp, 0, registers->arm_lr, 0};
#endif
    if (is_in_program(frame.pc)) return frame.pc;
    for (int depth = 0; depth < DEEPEST_STACK && unwind(&frame, !depth); depth++)
        if (is_in_program(frame.pc)) return frame.pc - 1;
    word found = frame.lr;
    for (word count = 0; !follows_library_call(found); count++)
        if (count == MOST_WORDS_SCANNED || !read_stack(&frame, frame.sp + count * sizeof found, &found))
            return 0;
    return plain(found) - 1;
}

/* ---- Sampling ----
 *
 * Each thread has a timer on its own CPU time, so no sleeping thread is woken, and `exec` ends it.
 * The signal is one that libc keeps for itself, which the program therefore cannot block, reset or
 * wait for. libc sets its own handler once, when it first needs one, and that ignores our signals.
 * So until then a second timer, with another such signal, looks for that and puts ours in front. */

#ifdef __GLIBC__
enum { SAMPLE_SIGNAL = 33, GUARD_SIGNAL = 32 };
#else
enum { SAMPLE_SIGNAL = 33, GUARD_SIGNAL = 34 };
#endif
/* The thread's user and system time, as counted in ticks. */
enum { THREAD_TICK_CLOCK = -4 };

typedef void signal_handler(int, siginfo_t *, void *);
static signal_handler *libcs_handler;

/* Sets `handler`, if there is one. Gives the earlier one, if that was a function. */
STATIC signal_handler *swap_handler(int number, signal_handler *handler) {
    struct {
        signal_handler *handler;
        unsigned long flags;
        void (*restorer)(void);
        uint32_t mask[2];
    } action = {handler, SA_SIGINFO | SA_RESTART | SA_ONSTACK, NULL, {~0u, ~0u}}, old = action;
#if defined(__x86_64__)
    action.flags |= 0x04000000; /* SA_RESTORER */
    action.restorer = gprof_sigreturn;
#endif
    syscall(SYS_rt_sigaction, number, handler ? &action : NULL, &old, sizeof old.mask);
    return (word)old.handler > (word)SIG_IGN ? old.handler : NULL;
}

/* How many ticks a sample stands for. Those in one long system call come as one signal. On a busy
 * machine a thread can also lose its core before each tick, which its exact CPU time makes up for.
 * Not after a sleep, though: that would bill the end of each burst for its start. */
STATIC uint32_t weigh_sample(struct thread *thread, uint32_t ticks) {
    struct rusage usage;
    if (!thread || getrusage(RUSAGE_THREAD, &usage)) return ticks;
    int64_t now_ns = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    if (EXCHANGE(thread->sleeps, usage.ru_nvcsw) != usage.ru_nvcsw) {
        thread->sampled_ns = now_ns;
        return ticks;
    }
    for (ticks = 0; thread->sampled_ns + tick_ns / 2 < now_ns; ticks++) thread->sampled_ns += tick_ns;
    return ticks;
}

STATIC void on_sample(int number, siginfo_t *info, void *context) {
    if (info->si_code != SI_TIMER) {
        if (libcs_handler) libcs_handler(number, info, context);
        return;
    }
    int saved_errno = errno;
    uint32_t ticks = weigh_sample(this_thread, 1 + (uint32_t)info->si_overrun);
    word place = LOAD(gprof_hooks.buckets_offset) ? place_in_program(&((ucontext_t *)context)->uc_mcontext) : 0;
    if (place) ADD(process->bins[(place - text_start) / BIN_BYTES], ticks);
    keep_handlers();
    /* Its work is done. Once its handler is libc's, samples of the same tick would land in that. */
    if (LOAD(libcs_handler) && this_thread && this_thread->timers[1] >= 0)
        syscall(SYS_timer_delete, EXCHANGE(this_thread->timers[1], -1));
    errno = saved_errno;
}

STATIC void take_sample_signal(void) {
    signal_handler *found = swap_handler(SAMPLE_SIGNAL, NULL);
    if (found == on_sample) return;
    STORE(libcs_handler, found);
    swap_handler(SAMPLE_SIGNAL, on_sample);
}

STATIC void on_guard(int number, siginfo_t *info, void *context) {
    int saved_errno = errno;
    (void)number, (void)info, (void)context;
    take_sample_signal();
    errno = saved_errno;
}

STATIC void follow_rusts_handlers(void);

/* Runs at each sample and each new arc. */
STATIC void keep_handlers(void) {
    if (!LOAD(libcs_handler)) {
        take_sample_signal();
        if (!swap_handler(GUARD_SIGNAL, NULL)) swap_handler(GUARD_SIGNAL, on_guard);
    }
    follow_rusts_handlers();
}

STATIC int start_cpu_timer(int number, long first_ns, long period_ns) {
    int timer = start_timer(THREAD_TICK_CLOCK, number, first_ns, period_ns);
    return timer < 0 ? start_timer(CLOCK_THREAD_CPUTIME_ID, number, first_ns, period_ns) : timer;
}

/* ---- Threads and processes ---- */

static int is_rust;

/* Nothing runs as a thread ends, so its last destructors are counted too. */
STATIC struct thread *reuse_ended_thread(pid_t id) {
    enum { MOST_PROBED = 8 };
    struct thread *thread = LOAD(process->last_probed);
    for (int probed = 0; probed < MOST_PROBED; probed++) {
        thread = thread && thread->next ? thread->next : LOAD(process->threads);
        if (!thread) break;
        STORE(process->last_probed, thread);
        pid_t owner = LOAD(thread->id);
        if (owner == id || !has_ended(process->id, owner)) continue;
        if (!__atomic_compare_exchange_n(&thread->id, &owner, id, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) continue;
        for (int index = 0; index < 2; index++)
            if (thread->timers[index] >= 0) syscall(SYS_timer_delete, thread->timers[index]);
        return thread;
    }
    return NULL;
}

STATIC size_t bucket_bytes(void) {
    return (gprof_hooks.bucket_mask + 1) * sizeof(struct arc *);
}

STATIC struct thread *new_thread(pid_t id) {
    size_t stack_end = page_bytes + SIGNAL_STACK_BYTES;
    char *memory = (char *)allocate(stack_end + sizeof(struct thread) + bucket_bytes(), MAP_PRIVATE);
    if (!memory) return NULL;
    mprotect(memory, page_bytes, PROT_NONE);
    struct thread *thread = (struct thread *)(void *)(memory + stack_end);
    thread->id = id;
    thread->signal_stack = memory + page_bytes;
    thread->arcs.buckets = (struct arc **)(thread + 1);
    do thread->next = LOAD(process->threads);
    while (!__sync_bool_compare_and_swap(&process->threads, thread->next, thread));
    return thread;
}

STATIC void adopt_this_thread(void) {
    pid_t id = (pid_t)syscall(SYS_gettid);
    if (!(this_thread = reuse_ended_thread(id)) && !(this_thread = new_thread(id))) return;
    /* For a stack overflow. Rust's own has no room for the SIGABRT that follows its message. */
    stack_t stack;
    if (!sigaltstack(NULL, &stack) &&
        ((stack.ss_flags & SS_DISABLE) || (is_rust && stack.ss_size < SIGNAL_STACK_BYTES))) {
        stack.ss_sp = this_thread->signal_stack;
        stack.ss_size = SIGNAL_STACK_BYTES;
        stack.ss_flags = 0;
        sigaltstack(&stack, NULL);
    }
    keep_handlers();
    this_thread->sleeps = -1;
    this_thread->timers[0] = start_cpu_timer(SAMPLE_SIGNAL, 1, tick_ns);
    this_thread->timers[1] = LOAD(libcs_handler) ? -1 : start_cpu_timer(GUARD_SIGNAL, 1, 3 * tick_ns);
}

STATIC int64_t used_ns(void) {
    int is_on = LOAD(gprof_hooks.buckets_offset) != 0;
    return process->used_ns + (is_on ? nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - process->resumed_ns : 0);
}

STATIC void set_counting(int is_on) {
    process->used_ns = used_ns();
    process->resumed_ns = nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
    STORE(gprof_hooks.buckets_offset, is_on ? (word)&buckets - thread_pointer() : 0);
}

STATIC void before_fork(void) {
    if (process) process->used_at_fork_ns = used_ns();
}

/* At the start, and in a forked child, which begins with an empty profile. */
STATIC void begin_process(int is_on) {
    STORE(gprof_hooks.buckets_offset, 0);
    size_t bin_bytes = text_bytes / BIN_BYTES * sizeof(uint32_t);
    struct process *fresh = (struct process *)allocate(sizeof *fresh + bin_bytes, MAP_PRIVATE);
    struct shared *shared = (struct shared *)allocate(sizeof *shared, MAP_SHARED);
    if (!fresh || !shared) return;
    fresh->shared = shared;
    fresh->id = getpid();
    fresh->bins = (uint32_t *)(fresh + 1);
    fresh->parent = process;
    this_thread = NULL;
    STORE(process, fresh);
    gprof_count_slowly(0, 0);
    set_counting(is_on);
}

STATIC void in_forked_child(void) {
    int saved_errno = errno;
    if (!writing_process) begin_process(gprof_hooks.buckets_offset != 0);
    errno = saved_errno;
}

/* ---- Writing gmon.out ----
 *
 * System calls, since libc's are cancellation points, and stdio is not safe in a signal handler. */

enum { TAG_HISTOGRAM, TAG_ARC, LOST_CALLS = 1, BUFFER_BYTES = 64 << 10 };

struct __attribute__((packed)) file_header {
    char magic[4];
    uint32_t version;
    /* The format's spare bytes. */
    char signature[3];
    uint8_t flags;
    uint32_t run_id, used_ms;
};

struct __attribute__((packed)) histogram_record {
    uint8_t tag;
    word low, high;
    uint32_t bins, rate;
    char unit[15], abbreviation;
};

struct __attribute__((packed)) arc_record {
    uint8_t tag;
    word caller, callee;
    uint32_t calls;
};

/* What is to be written, by link-time address. The samples are in `process->bins`. */
static struct table all_arcs;
static int64_t all_used_ns;
static word load_bias;
static struct {
    int file, error;
    size_t bytes;
    char buffer[BUFFER_BYTES];
} output;

#define EACH_ARC(arc, table)                                              \
    for (word bucket = 0; bucket <= gprof_hooks.bucket_mask; bucket++) \
        for (struct arc *arc = LOAD((table).buckets[bucket]); arc; arc = arc->next)
#define CALLS(arc) ((arc)->calls + ((uint64_t)(arc)->carries << 32))

STATIC void add_process(const struct process *other) {
    all_used_ns += other == process ? other->used_ns : other->used_at_fork_ns;
    for (word bin = 0; other != process && bin < text_bytes / BIN_BYTES; bin++)
        if (other->bins[bin]) process->bins[bin] += other->bins[bin];
    for (struct thread *thread = LOAD(other->threads); thread; thread = thread->next) {
        EACH_ARC(arc, thread->arcs) {
            word caller = is_in_program(arc->caller) ? plain(arc->caller) : OUTSIDE_CALLER + 8;
            if (is_in_program(arc->callee))
                add_calls(&all_arcs, caller - load_bias, plain(arc->callee) - load_bias, CALLS(arc));
        }
    }
}

/* Adds the file, if another process of this run wrote it. */
STATIC int add_file(const char *path) {
    int file = (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return 0;
    size_t size = (size_t)syscall(SYS_lseek, file, 0L, SEEK_END);
    const char *start = (const char *)mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    syscall(SYS_close, file);
    if (start == MAP_FAILED) return 0;
    const struct file_header *header = (const struct file_header *)start;
    if (size < sizeof *header || memcmp(header->signature, "cgp", 3) || header->run_id != run_id) return 0;
    all_used_ns += (int64_t)header->used_ms * 1000000;
    has_lost_calls |= header->flags & LOST_CALLS;
    const char *at = start + sizeof *header, *end = start + size;
    size_t bins = text_bytes / BIN_BYTES, histogram_bytes = sizeof(struct histogram_record) + 2 * bins;
    for (; (size_t)(end - at) >= histogram_bytes && *at == TAG_HISTOGRAM; at += histogram_bytes) {
        for (size_t bin = 0; bin < bins; bin++) {
            uint16_t samples;
            memcpy(&samples, at + sizeof(struct histogram_record) + 2 * bin, 2);
            if (samples) process->bins[bin] += samples;
        }
    }
    for (; (size_t)(end - at) >= sizeof(struct arc_record); at += sizeof(struct arc_record)) {
        const struct arc_record *arc = (const struct arc_record *)at;
        add_calls(&all_arcs, arc->caller, arc->callee, arc->calls);
    }
    return 1;
}

STATIC void flush(void) {
    for (size_t done = 0; done < output.bytes && !output.error;) {
        long written = syscall(SYS_write, output.file, output.buffer + done, output.bytes - done);
        if (written < 0) output.error = errno;
        else done += (size_t)written;
    }
    output.bytes = 0;
}

STATIC void put(const void *bytes, size_t count) {
    if (output.bytes + count > BUFFER_BYTES) flush();
    memcpy(output.buffer + output.bytes, bytes, count);
    output.bytes += count;
}

/* What is too wide for its field goes in repeated records, which readers add up. */
STATIC void put_profile(void) {
    struct file_header header = {
        {'g', 'm', 'o', 'n'}, 1, {'c', 'g', 'p'}, (uint8_t)(has_lost_calls ? LOST_CALLS : 0),
        run_id, (uint32_t)(all_used_ns / 1000000),
    };
    struct histogram_record histogram = {
        TAG_HISTOGRAM, text_start - load_bias, text_start + text_bytes - load_bias,
        (uint32_t)(text_bytes / BIN_BYTES), (uint32_t)((1000000000 + tick_ns / 2) / tick_ns), "seconds", 's',
    };
    put(&header, sizeof header);
    for (uint32_t left = 1; left;) {
        put(&histogram, sizeof histogram);
        left = 0;
        for (uint32_t *bin = process->bins; bin < process->bins + histogram.bins; bin++) {
            uint16_t samples = (uint16_t)(*bin < UINT16_MAX ? *bin : UINT16_MAX);
            if (samples) left |= *bin -= samples;
            put(&samples, sizeof samples);
        }
    }
    EACH_ARC(arc, all_arcs) {
        struct arc_record record = {TAG_ARC, arc->caller, arc->callee, 0};
        for (uint64_t left = CALLS(arc); left; left -= record.calls) {
            record.calls = (uint32_t)(left < UINT32_MAX ? left : UINT32_MAX);
            put(&record, sizeof record);
        }
    }
    flush();
}

/* Through a hidden file beside it, so that it is whole or absent. Gives an error number. */
STATIC int write_file(const char *path) {
    static char draft[sizeof profile_path + 32];
    const char *slash = strrchr(path, '/');
    append(draft, path);
    char *end = append_number(append(draft + (slash ? slash + 1 - path : 0), ".gmon-"), run_id);
    append_number(append(end, "-"), (unsigned)process->id);
    output.file = (int)syscall(SYS_openat, AT_FDCWD, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (output.file < 0) return errno;
    put_profile();
    if (syscall(SYS_close, output.file) && !output.error) output.error = errno;
    if (!output.error && rename(draft, path)) output.error = errno;
    if (output.error) unlink(draft);
    return output.error;
}

STATIC void complain(int error) {
    char *end = append(append(output.buffer, "gprof: cannot write "), profile_path);
    end = append_number(append(end, " (errno "), (unsigned)error);
    end = append(end, "); set GMON_OUT_PREFIX=FOLDER/gmon.out, with a writable folder that has room\n");
    syscall(SYS_write, STDERR_FILENO, output.buffer, end - output.buffer);
}

STATIC void nap(void) {
    const long millisecond[2] = {0, 1000000};
    syscall(SYS_nanosleep, millisecond, NULL);
}

/* Without a prefix, the processes of a run take turns to add to one file. */
STATIC void wait_for_turn(pid_t *writer) {
    enum { PATIENCE_MS = 10000 };
    for (pid_t holder, last = 0, waited = 0;; waited = holder == last ? waited + 1 : 0, last = holder) {
        holder = LOAD(*writer);
        int is_free = !holder || waited > PATIENCE_MS || has_ended(holder, holder);
        if (is_free && __sync_bool_compare_and_swap(writer, holder, process->id)) return;
        nap();
    }
}

STATIC int has_gone(const struct process *ancestor) {
    return ancestor == process->parent ? getppid() != ancestor->id : has_ended(ancestor->id, ancestor->id);
}

STATIC int write_profile(void) {
    static const char left_for_parent[] = ".gmon.out.workers";
    all_arcs.buckets = (struct arc **)allocate(bucket_bytes(), MAP_PRIVATE);
    if (!all_arcs.buckets) return ENOMEM;
    /* A daemon's parent ends by `_exit`, so what it did before the fork is a descendant's to write. */
    for (struct process *one = process; one; one = one->parent)
        if ((one == process || has_gone(one)) && (!EXCHANGE(one->shared->is_written, 1) || one == process))
            add_process(one);
    if (choose_path()) {
        add_file(profile_path); /* Process ids come round again. */
        return write_file(profile_path);
    }
    wait_for_turn(&first_process->shared->writer);
    int has_workers = add_file(left_for_parent), has_others = add_file(profile_path);
    /* Stopping one worker must not look like the end of the program. */
    int is_worker = fatal_signal && !has_others && process->parent && !has_gone(process->parent);
    int error = write_file(is_worker ? left_for_parent : profile_path);
    if (has_workers && !is_worker && !error) unlink(left_for_parent);
    STORE(first_process->shared->writer, 0);
    return error;
}

/* Writes the profile once, and returns when that is done. A child of `vfork` or `clone` has none. */
STATIC void finish(void) {
    if (!process || process->id != getpid()) return;
    int saved_errno = errno;
    uint64_t mask = change_mask(~(uint64_t)0);
    if (is_first_to_claim(&writing_process)) {
        set_counting(0);
        int error = write_profile();
        if (error) complain(error);
        STORE(finished_process, process->id);
    }
    while (!LOAD(finished_process)) nap();
    change_mask(mask);
    errno = saved_errno;
}

/* ---- Crashes ---- */

static signal_handler *rusts_handlers[2];
static int awaits_rusts_handlers;

/* The signal comes again as this returns, so a core dump shows the place of the crash. */
STATIC void on_crash(int number) {
    finish();
    set_handler(number, SIG_DFL);
    raise(number);
}

/* Rust's handler reports a stack overflow and aborts. For any other fault it steps aside. */
STATIC void on_fault_in_rust(int number, siginfo_t *info, void *context) {
    rusts_handlers[number == SIGBUS](number, info, context);
    if (has_handler(number, SIG_DFL)) set_handler(number, on_crash);
}

/* Rust sets its handlers only where it finds none, so ours have to come after. */
STATIC void follow_rusts_handlers(void) {
    for (int index = 0; index < 2 && LOAD(awaits_rusts_handlers); index++) {
        int number = index ? SIGBUS : SIGSEGV;
        struct sigaction action;
        if (sigaction(number, NULL, &action) || !(action.sa_flags & SA_SIGINFO)) continue;
        if (!(__atomic_fetch_and(&awaits_rusts_handlers, ~(1 << index), __ATOMIC_SEQ_CST) & 1 << index)) continue;
        rusts_handlers[index] = action.sa_sigaction;
        action.sa_sigaction = on_fault_in_rust;
        sigaction(number, &action, NULL);
    }
}

STATIC void catch_crashes(void) {
    const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};
    for (int index = 0; index < (int)(sizeof signals / sizeof *signals); index++) {
        if (!has_handler(signals[index], SIG_DFL)) continue;
        if (is_rust && index < 2) awaits_rusts_handlers |= 1 << index;
        else set_handler(signals[index], on_crash);
    }
}

/* ---- The start, and glibc's interface ---- */

extern void rust_eh_personality(void) __attribute__((weak));
#ifdef __GLIBC__ /* pthread_atfork needs -lpthread before 2.28. */
extern int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *);
#define pthread_atfork(before, in_parent, in_child) __register_atfork(before, in_parent, in_child, NULL)
#endif

STATIC void measure_program(void) {
    const ElfW(Phdr) *segments = (const ElfW(Phdr) *)getauxval(AT_PHDR);
    text_start = (word)&__ehdr_start;
    text_bytes = ((word)_etext - text_start + BIN_BYTES - 1) / BIN_BYTES * BIN_BYTES;
    for (int index = __ehdr_start.e_phnum - 1; index >= 0; index--) {
        if (segments[index].p_type != PT_LOAD) continue;
        load_bias = text_start - (segments[index].p_vaddr - segments[index].p_offset);
        if (segments[index].p_flags & PF_X) code_start = segments[index].p_vaddr;
    }
    code_start += load_bias;
}

STATIC int start_runtime(int has_rusts_main) {
    enum { FEWEST_BUCKETS = 1024, MOST_BUCKETS = 1 << 16, CODE_FOR_A_BUCKET = 128, SHORTEST_TICK_NS = 1000000 };
    if (gprof_hooks.recorders_mcount) return 0;
    is_rust = has_rusts_main || rust_eh_personality;
    page_bytes = getauxval(AT_PAGESZ);
    measure_program();
    word count = FEWEST_BUCKETS;
    while (count < MOST_BUCKETS && count * CODE_FOR_A_BUCKET < text_bytes) count *= 2;
    gprof_hooks.bucket_mask = count - 1;
#if defined(__x86_64__)
    unsigned leaf = 1, features = 0;
    __asm__("cpuid" : "+a"(leaf), "+c"(features) : : "rbx", "rdx");
    gprof_hooks.has_xsave = features >> 27 & 1;
#endif
    struct timespec tick = {0, 0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    tick_ns = tick.tv_nsec > SHORTEST_TICK_NS ? tick.tv_nsec : (long)SHORTEST_TICK_NS;
    run_id = (uint32_t)nanoseconds(CLOCK_REALTIME) ^ (uint32_t)getpid();
    is_counted_return = (char *)allocate(text_bytes / BIN_BYTES, MAP_PRIVATE);
    if (is_counted_return) begin_process(1);
    first_process = process;
    if (process) pthread_atfork(before_fork, NULL, in_forked_child);
    return process != NULL;
}

STATIC void at_exit(void) {
    finish();
    if (LOAD(signalled_process) == getpid()) wait_for_death();
}

EXPORTED void moncontrol(int is_on) {
    if (gprof_hooks.recorders_moncontrol) gprof_hooks.recorders_moncontrol(is_on);
    else if (process && !LOAD(writing_process)) set_counting(is_on);
}

EXPORTED void monstartup(unsigned long low, unsigned long high) {
    (void)low, (void)high;
    moncontrol(1);
}

/* The start-up file of a link with -pg calls this, and `_mcleanup` at exit. */
EXPORTED void __monstartup(unsigned long low, unsigned long high) {
    monstartup(low, high);
}

EXPORTED void _mcleanup(void) {
    at_exit();
}

/* After the program's own destructors. */
__attribute__((used, section(".fini_array.00100"))) static void (*run_at_exit)(void) = at_exit;

STATIC void finish_and_die(void) {
    finish();
    die();
}

#else /* ---- Other processors, with glibc's runtime ---- */

extern void monstartup(unsigned long, unsigned long), moncontrol(int), _mcleanup(void);
extern void __gmon_start__(void) __attribute__((weak));

enum { WATCHDOG_SIGNAL = SIGXCPU, WATCHDOG_TICK_NS = 50000000, IDLE_TICKS_ALLOWED = 5 };

static pid_t first_process, writing_process;
static volatile long watched_thread;

/* _mcleanup ends with free(), which never returns if the signal interrupted malloc(). A tick is
 * delivered only between the writer's system calls, so a slow disk does not look idle. */
STATIC void on_watchdog_tick(int number) {
    static off_t last_size;
    static int idle_ticks;
    int saved_errno = errno;
    struct stat file;
    (void)number;
    if (stat(profile_path, &file) == 0 && file.st_size != last_size) {
        last_size = file.st_size;
        idle_ticks = 0;
    } else if (++idle_ticks == IDLE_TICKS_ALLOWED) {
        die();
    }
    errno = saved_errno;
}

/* That free() can also crash. The file is whole by then, and the cause of death must not change. */
STATIC void on_crash(int number) {
    (void)number;
    if (syscall(SYS_gettid) == watched_thread) die();
    wait_for_death();
}

STATIC void finish_and_die(void) {
    const struct itimerval stopped = {{0, 0}, {0, 0}};
    /* A forked worker would overwrite its parent's file. */
    if (!choose_path() && getppid() == first_process) die();
    watched_thread = syscall(SYS_gettid);
    receive(WATCHDOG_SIGNAL, on_watchdog_tick);
    start_timer(CLOCK_MONOTONIC, WATCHDOG_SIGNAL, WATCHDOG_TICK_NS, WATCHDOG_TICK_NS);
    if (!is_first_to_claim(&writing_process)) return;
    receive(SIGSEGV, on_crash);
    receive(SIGBUS, on_crash);
    receive(SIGABRT, on_crash);
    /* glibc makes SIGPROF fatal again, so none may be on its way. */
    setitimer(ITIMER_PROF, &stopped, NULL);
    set_handler(SIGPROF, SIG_IGN);
    /* A thread that is inside mcount turns counting back on as it leaves. */
    for (int attempt = 0; attempt < 1000; attempt++) moncontrol(0);
    _mcleanup();
    die();
}

/* Runs before glibc's own exit hook: a second _mcleanup would truncate the file. */
STATIC void before_normal_exit(void) {
    if (!is_first_to_claim(&writing_process)) wait_for_death();
}

STATIC int start_runtime(int has_rusts_main) {
    (void)has_rusts_main;
    if (!__gmon_start__) {
        monstartup((word)&__ehdr_start, (word)_etext);
        atexit(_mcleanup);
    }
    first_process = getpid();
    atexit(before_normal_exit);
    return 1;
}

STATIC void catch_crashes(void) {}

#endif /* ---- The start of every copy ---- */

STATIC void on_stop_signal(int number) {
    int saved_errno = errno;
    /* tokio and others call the handler that they replaced. */
    if (has_handler(number, on_stop_signal) && is_first_to_claim(&signalled_process)) {
        fatal_signal = number;
        finish_and_die();
    }
    errno = saved_errno;
}

__attribute__((weak, visibility("hidden"))) int gprof_is_running = 0;

SHARED_BY_COPIES void gprof_start(int has_clean_exit, int has_rusts_main) {
    static int was_called;
    int saved_errno = errno;
    /* In a shared library, a handler would outlive dlclose. */
    int is_in_executable = (word)&__ehdr_start + __ehdr_start.e_phoff == getauxval(AT_PHDR);
    if (!was_called++ && is_in_executable && !(gprof_stays_idle && gprof_stays_idle()))
        gprof_is_running = start_runtime(has_rusts_main);
    if (gprof_is_running && has_clean_exit) {
        if (has_handler(SIGINT, SIG_DFL)) set_handler(SIGINT, on_stop_signal);
        if (has_handler(SIGTERM, SIG_DFL)) set_handler(SIGTERM, on_stop_signal);
        catch_crashes();
    }
    errno = saved_errno;
}

STATIC void start(void) {
    gprof_start(GPROF_CLEAN_EXIT, GPROF_RUST);
}

/* Before the program's own constructors. */
__attribute__((used, section(".init_array.00100"))) static void (*run_at_start)(void) = start;

#ifdef __cplusplus
}
#endif
#endif
