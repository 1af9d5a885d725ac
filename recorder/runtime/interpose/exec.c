/* Carries the recorder into the programs that this one starts, even with a cleared environment.
 *
 * This may run between `vfork` and `exec`, so it allocates only on the stack. */
#include <alloca.h>
#include <elf.h>
#include <fcntl.h>
#include <stdarg.h>

#include "interpose.h"

#define PRELOAD "LD_PRELOAD="

/* The environment to start the program at `path` with; `path` is NULL if unknown. */
#define CARRIED(environment, path) \
    carry(environment, path, FILTERS_SETTING(), alloca(room_to_carry(environment)))
#define FILTERS_SETTING()                                                \
    ({                                                                   \
        u64 bytes = filters_text_bytes();                                \
        filters_setting(alloca(sizeof FILTERS_VARIABLE + bytes), bytes); \
    })

#if defined(__x86_64__)
enum { OUR_MACHINE = EM_X86_64 };
#else
enum { OUR_MACHINE = EM_AARCH64 };
#endif

typedef char *const *words;

/* A copy, since programs write over their environment to set their title. */
static char control_setting[sizeof CONTROL_VARIABLE + 16];

void remember_control_id(const char *id) {
    char *value = append_text(control_setting, CONTROL_VARIABLE "=");
    if (text_length(id) < 16) append_text(value, id);
}

const char *find_variable(words environment, const char *name_and_equals) {
    for (const char *value; environment && *environment; environment++)
        if ((value = after_prefix(*environment, name_and_equals))) return value;
    return NULL;
}

static size_t count_words(words list) {
    size_t count = 0;
    while (list && list[count]) count++;
    return count;
}

/* UNLOADABLE is for another machine, or for musl. */
enum loading { LOADABLE, LINKED_STATICALLY, UNLOADABLE };

/* That loader would not start the program with our library. musl's ABI fixes its name. */
static bool names_musls_loader(int file, const Elf64_Phdr *interpreter) {
    char end[32] = {0};
    u64 bytes = interpreter->p_filesz < sizeof end ? interpreter->p_filesz : sizeof end - 1;
    KERNEL(pread64, file, end, bytes, interpreter->p_offset + interpreter->p_filesz - bytes);
    for (const char *letter = end; *letter; letter++)
        if (after_prefix(letter, "/ld-musl-")) return true;
    return false;
}

static enum loading read_headers(int file) {
    Elf64_Ehdr elf;
    Elf64_Phdr segment;
    if (KERNEL(pread64, file, &elf, sizeof elf, 0) != sizeof elf) return LOADABLE;
    if (!after_prefix((const char *)elf.e_ident, ELFMAG)) return LOADABLE;
    if (elf.e_ident[EI_CLASS] != ELFCLASS64 || elf.e_machine != OUR_MACHINE) return UNLOADABLE;
    for (int i = 0; i < elf.e_phnum; i++)
        if (KERNEL(pread64, file, &segment, sizeof segment, elf.e_phoff + i * sizeof segment) > 0 &&
            segment.p_type == PT_INTERP)
            return names_musls_loader(file, &segment) ? UNLOADABLE : LOADABLE;
    return LINKED_STATICALLY;
}

/* The command is told of a program that cannot load us, since it may leave a gmon.out. */
static enum loading inspect(const char *path) {
    long file = path ? KERNEL(openat, AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (file < 0) return LOADABLE;
    enum loading loading = read_headers(file);
    KERNEL(close, file);
    if (loading != LOADABLE) {
        u64 mask = enter();
        announce_file(path, MODULE_NOT_LOADABLE, (struct module_span){0});
        leave(mask);
    }
    return loading;
}

/* Not after the command has ended, and not as another user or in another namespace. */
static bool can_reach_recorder(void) {
    if (may_attach_shared_memory() && !KERNEL(faccessat, AT_FDCWD, control->library, R_OK))
        return true;
    ADD(control->escaped_programs, 1);
    return false;
}

/* Appends the libraries in `list` but ours, each after a colon. */
static char *append_other_libraries(char *to, const char *list) {
    while (*list) {
        const char *end = list;
        while (*end && *end != ':' && *end != ' ') end++;
        if (end > list && after_prefix(list, control->library) != end)
            for (*to++ = ':'; list < end;) *to++ = *list++;
        list = *end ? end + 1 : end;
    }
    *to = '\0';
    return to;
}

/* The new program has this thread's seccomp filters too. NULL if there are none. */
static char *filters_setting(char *room, u64 text_bytes) {
    char *text = append_text(room, FILTERS_VARIABLE "=");
    write_filters(text, text_bytes);
    return *text ? room : NULL;
}

static size_t room_to_carry(words environment) {
    const char *preload = find_variable(environment, PRELOAD);
    size_t text = sizeof PRELOAD + sizeof control->library + (preload ? text_length(preload) : 0) + 2;
    return (count_words(environment) + 4) * sizeof(char *) + text;
}

static bool is_another_recording(words environment) {
    const char *id = find_variable(environment, CONTROL_VARIABLE "=");
    const char *our_id = after_prefix(control_setting, CONTROL_VARIABLE "=");
    return id && !is_same_text(id, our_id);
}

static words carry(words environment, const char *path, char *filters, char **room) {
    if (!control || is_another_recording(environment)) return environment;
    /* Under them the new program may not get as far as our constructor. */
    note_limits();
    size_t count = count_words(environment), kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!after_prefix(environment[i], PRELOAD) && !after_prefix(environment[i], FILTERS_VARIABLE "="))
            room[kept++] = environment[i];
    if (filters) room[kept++] = filters;
    if (!find_variable(environment, CONTROL_VARIABLE "=")) room[kept++] = control_setting;

    /* Left in where it cannot load, our library would make the loader print an error. */
    bool is_wanted = inspect(path) != UNLOADABLE && can_reach_recorder();
    const char *theirs = find_variable(environment, PRELOAD);
    char *preload = (char *)(room + count + 4), *list = append_text(preload, PRELOAD);
    char *end = append_text(list, is_wanted ? control->library : "");
    if (append_other_libraries(end, theirs ? theirs : "") != list) room[kept++] = preload;
    room[kept] = NULL;
    return room;
}

/* The file that `execvp` will find, or NULL. */
#define SEARCHED(file) search(file, alloca(text_length(search_path()) + text_length(file) + 2))

static const char *search_path(void) {
    const char *folders = find_variable(environ, "PATH=");
    return folders ? folders : "/bin:/usr/bin";
}

static const char *search(const char *file, char *room) {
    for (const char *letter = file; *letter; letter++)
        if (*letter == '/') return file;
    for (const char *folders = search_path();; folders++) {
        char *end = room;
        while (*folders && *folders != ':') *end++ = *folders++;
        append_text(append_text(end, end == room ? "" : "/"), file);
        if (!KERNEL(faccessat, AT_FDCWD, room, X_OK)) return room;
        if (!*folders) return NULL;
    }
}

EXPORT int execve(const char *path, words arguments, words environment) {
    return NEXT(execve)(path, arguments, CARRIED(environment, path));
}

EXPORT int execvpe(const char *file, words arguments, words environment) {
    const char *path = SEARCHED(file);
    return NEXT(execvpe)(file, arguments, CARRIED(environment, path));
}

EXPORT int fexecve(int file, words arguments, words environment) {
    return NEXT(fexecve)(file, arguments, CARRIED(environment, NULL));
}

EXPORT int execveat(int folder, const char *path, words arguments, words environment, int flags) {
    return NEXT(syscall)(SYS_execveat, folder, path, arguments, CARRIED(environment, NULL), flags);
}

EXPORT int execv(const char *path, words arguments) {
    return execve(path, arguments, environ);
}

EXPORT int execvp(const char *file, words arguments) {
    return execvpe(file, arguments, environ);
}

static int exec_list(int (*exec)(const char *, words, words), const char *path, const char *first,
                     va_list rest, bool ends_with_environment) {
    va_list counted;
    va_copy(counted, rest);
    size_t count = 0;
    for (const char *word = first; word; word = va_arg(counted, char *)) count++;
    va_end(counted);
    char *arguments[count + 1];
    arguments[0] = (char *)first;
    for (size_t i = 1; i <= count; i++) arguments[i] = va_arg(rest, char *);
    return exec(path, arguments, ends_with_environment ? va_arg(rest, words) : environ);
}

#define DEFINE_EXEC_LIST(name, exec, ends_with_environment)                     \
    EXPORT int name(const char *path, const char *first, ...) {                 \
        va_list rest;                                                           \
        va_start(rest, first);                                                  \
        int result = exec_list(exec, path, first, rest, ends_with_environment); \
        va_end(rest);                                                           \
        return result;                                                          \
    }

DEFINE_EXEC_LIST(execl, execve, false)
DEFINE_EXEC_LIST(execle, execve, true)
DEFINE_EXEC_LIST(execlp, execvpe, false)

EXPORT int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                       const posix_spawnattr_t *attributes, words arguments, words environment) {
    return NEXT(posix_spawn)(pid, path, actions, attributes, arguments, CARRIED(environment, path));
}

EXPORT int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
                        const posix_spawnattr_t *attributes, words arguments, words environment) {
    const char *path = SEARCHED(file);
    environment = CARRIED(environment, path);
    return NEXT(posix_spawnp)(pid, file, actions, attributes, arguments, environment);
}

/* `system` and `popen` take no environment, so what is missing from ours goes into the command. */
#define CARRIED_IN(command) \
    carry_in(command, alloca(command ? text_length(command) + sizeof control->library + 128 : 1))

static const char *carry_in(const char *command, char *room) {
    if (!control || !command || is_another_recording(environ)) return command;
    char *preload = (char *)find_variable(environ, PRELOAD);
    const char *library_end = preload ? after_prefix(preload, control->library) : NULL;
    if (!can_reach_recorder()) {
        /* The shell's loader would print an error. Separators alone mean nothing to it. */
        while (library_end && preload < library_end) *preload++ = ':';
        return command;
    }
    if (library_end && find_variable(environ, CONTROL_VARIABLE "=")) return command;
    char *end = append_text(append_text(room, "export "), control_setting);
    end = append_text(append_text(end, " " PRELOAD "\""), control->library);
    append_text(append_text(end, "${LD_PRELOAD:+:$LD_PRELOAD}\"; "), command);
    return room;
}

EXPORT int system(const char *command) {
    return NEXT(system)(CARRIED_IN(command));
}

EXPORT FILE *popen(const char *command, const char *mode) {
    return NEXT(popen)(CARRIED_IN(command), mode);
}
