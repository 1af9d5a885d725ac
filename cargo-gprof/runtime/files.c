/* Tells the command which files the program's code comes from. */
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/limits.h>
#include <sys/stat.h>

#include "recorder.h"

struct file_identity identify_file(const char *path) {
    struct stat status;
    if (KERNEL(newfstatat, AT_FDCWD, path, &status, 0)) return (struct file_identity){0, 0, 0};
    u64 modified = status.st_mtim.tv_sec * 1000000000ull + status.st_mtim.tv_nsec;
    return (struct file_identity){status.st_dev, status.st_ino, modified};
}

struct module_record *announce_file(const char *path, u32 kind, struct module_span span) {
    /* Too big for a small stack. The lock guards it. */
    static char found[PATH_MAX];
    long folder_bytes = 0;
    if (kind == MODULE_PROGRAM) {
        long length = KERNEL(readlinkat, AT_FDCWD, "/proc/self/exe", found, sizeof found - 1);
        found[failed(length) ? 0 : length] = '\0';
        path = found;
    } else if (*path != '/') {
        folder_bytes = KERNEL(getcwd, found, sizeof found);
        if (failed(folder_bytes)) folder_bytes = 0;
    }

    u64 path_bytes = folder_bytes + text_length(path), reference;
    struct module_record *record = allocate_shared(sizeof *record + path_bytes + 1, &reference);
    if (!record) return NULL;
    append_text(folder_bytes ? append_text(append_text(record->path, found), "/") : record->path, path);
    record->path_bytes = path_bytes;
    record->number = ADD(control->modules_numbered, 1) + 1;
    record->kind = kind;
    record->pid = process.pid;
    record->bias = span.bias;
    record->start = span.start;
    record->end = span.end;
    record->identity = identify_file(record->path);
    publish(&control->new_modules, record, reference);
    /* The command can still find it through /proc, but only while we are here. */
    if (!record->identity.inode && kind <= MODULE_LIBRARY) await_taking(record);
    return record;
}

void await_taking(struct module_record *record) {
    static bool gave_up;
    if (gave_up || control->closed) return;
    ADD(control->doorbell, 1);
    KERNEL(futex, &control->doorbell, FUTEX_WAKE, 1);
    struct timespec patience = {.tv_sec = 2};
    gave_up = KERNEL(futex, &record->taken, FUTEX_WAIT, 0, &patience) == -ETIMEDOUT;
}
