/* Tells the command which files the program's code comes from.
 *
 * The loader's name for a file may lead elsewhere by now, so the kernel is asked what is mapped. */
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <time.h>

#include "core.h"

#define DELETED " (deleted)"
#define MAPPED_FILES "/proc/self/map_files/"

enum {
    REMEMBERED_UNLOADS = 64,
    /* A file's times move in ticks, so a second write this soon after the first may not show. */
    SETTLING_NANOSECONDS = 20000000,
};

/* A plugin that comes back to the same place gets its old number, and so its old arcs. */
static struct module_record *unloaded[REMEMBERED_UNLOADS];
static u64 unloaded_count;

/* Too big for a small stack. The lock guards them. */
static char kernels_path[PATH_MAX], other_path[PATH_MAX];

static u64 nanoseconds(struct timespec time) {
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

struct file_identity identity_of(const struct stat *status) {
    u64 changed = nanoseconds(status->st_ctim);
    if (read_clock(CLOCK_REALTIME) - changed < SETTLING_NANOSECONDS) changed = 0;
    return (struct file_identity){status->st_dev, status->st_ino, nanoseconds(status->st_mtim), changed};
}

static struct file_identity identify(const char *path) {
    struct stat status;
    if (KERNEL(newfstatat, AT_FDCWD, path, &status, 0)) return (struct file_identity){0, 0, 0, 0};
    return identity_of(&status);
}

bool is_same_file(struct file_identity one, struct file_identity other) {
    return one.device == other.device && one.inode == other.inode &&
           one.modified_nanoseconds == other.modified_nanoseconds;
}

/* Gives the length, which is 0 if there is no such link. */
static long read_link(const char *link, char *target) {
    long length = KERNEL(readlinkat, AT_FDCWD, link, target, PATH_MAX - 1);
    if (failed(length)) length = 0;
    target[length] = '\0';
    return length;
}

static bool leads_to(const char *link, const char *path) {
    read_link(link, other_path);
    return is_same_text(other_path, path);
}

static char *append_hex(char *to, u64 number, char last) {
    int shift = 60;
    while (shift && !(number >> shift)) shift -= 4;
    for (; shift >= 0; shift -= 4) *to++ = "0123456789abcdef"[number >> shift & 15];
    *to++ = last;
    return to;
}

/* `name` from the root, where there is room for that. */
static const char *absolute(const char *name) {
    long room = PATH_MAX - 1 - (long)text_length(name);
    if (*name == '/' || room <= 0) return name;
    long bytes = KERNEL(getcwd, other_path, room);
    if (failed(bytes)) return name;
    append_text(append_text(other_path + bytes - 1, "/"), name);
    return other_path;
}

/* Gives the path of the file at `span`, which was opened as `name`. */
static const char *locate(const char *name, struct module_span span, struct file_identity *identity) {
    static char link[sizeof MAPPED_FILES + 2 * 17];
    char *end = append_hex(append_text(link, MAPPED_FILES), span.start & -page_bytes, '-');
    append_hex(end, (span.first_segment_end + page_bytes - 1) & -page_bytes, '\0');
    /* Such a name means something else to the command. */
    bool is_private = after_prefix(name, "/proc/") || after_prefix(name, "/dev/");
    long length = read_link(link, kernels_path);
    bool is_known = length > 0;
    if (!is_known && !(is_private && (length = read_link(name, kernels_path)))) {
        *identity = identify(name);
        return absolute(name);
    }

    char *suffix = kernels_path + length - (sizeof DELETED - 1);
    if (suffix > kernels_path && is_same_text(suffix, DELETED)) {
        *identity = identify(leads_to(name, kernels_path) ? name : link);
        *suffix = '\0';
        return kernels_path;
    }
    *identity = identify(kernels_path);
    if (is_known && !leads_to(link, kernels_path)) identity->inode = 0;
    /* The name that the program knows, which may be that of a link. */
    return !is_private && is_same_file(identify(name), *identity) ? absolute(name) : kernels_path;
}

static struct module_record *find_unloaded(struct file_identity now, u64 bias) {
    for (u64 i = 0; now.inode && now.changed_nanoseconds && i < REMEMBERED_UNLOADS && unloaded[i]; i++)
        if (unloaded[i]->bias == bias && is_same_file(unloaded[i]->identity, now) &&
            unloaded[i]->identity.changed_nanoseconds == now.changed_nanoseconds)
            return unloaded[i];
    return NULL;
}

void remember_unloaded(struct module_record *record) {
    unloaded[unloaded_count++ % REMEMBERED_UNLOADS] = record;
}

struct module_record *announce_file(const char *name, u32 kind, struct module_span span) {
    struct file_identity identity = {0, 0, 0, 0};
    bool is_programs = kind == MODULE_PROGRAM || kind == MODULE_LIBRARY;
    const char *path = is_programs ? locate(name, span, &identity) : absolute(name);
    struct module_record *record = find_unloaded(identity, span.bias);
    if (record) return record;

    u64 path_bytes = text_length(path), reference;
    record = allocate_shared(sizeof *record + path_bytes + 1, &reference);
    if (!record) return NULL;
    append_text(record->path, path);
    record->path_bytes = path_bytes;
    record->number = ADD(control->modules_numbered, 1) + 1;
    record->kind = kind;
    record->pid = process.pid;
    record->bias = span.bias;
    record->start = span.start;
    record->end = span.end;
    record->identity = identity;
    publish(&control->new_modules, record, reference);
    /* The command may still find it through /proc, but only while we are here. */
    if (is_programs && !(identity.inode && is_same_file(identify(path), identity))) await_taking(record);
    return record;
}

void ring_doorbell(void) {
    ADD(control->doorbell, 1);
    KERNEL(futex, &control->doorbell, FUTEX_WAKE, 1);
}

bool await_flag(u32 *flag) {
    enum { MOST_WAITS = 5 };
    static bool gave_up;
    if (!gave_up && !control->closed && !__atomic_load_n(flag, __ATOMIC_ACQUIRE)) {
        ring_doorbell();
        /* A command that does not wake up is stopped. One that has may be reading a large file, or be stopped too. */
        struct timespec patience = {.tv_sec = 2};
        for (int waits = 1; (gave_up = KERNEL(futex, flag, FUTEX_WAIT, 0, &patience) == -ETIMEDOUT); waits++)
            if (!control->is_awake || control->closed || waits == MOST_WAITS) break;
    }
    return __atomic_load_n(flag, __ATOMIC_ACQUIRE);
}

void await_taking(struct module_record *record) {
    await_flag(&record->taken);
}
