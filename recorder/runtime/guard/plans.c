/* Gets the command's plan of the system calls in a file, and follows it. */
#include <fcntl.h>
#include <sys/stat.h>

#include "parts.h"

/* The command can also find a file without its path. */
enum { PATH_BYTES = 256 };

static const struct known_code *find_known(struct file_identity it) {
    u32 count = __atomic_load_n(&control->known_code_count, __ATOMIC_ACQUIRE);
    for (u32 i = 0; it.changed_nanoseconds && i < count && i < MOST_KNOWN_CODE; i++) {
        const struct file_identity *known = &control->known_code[i].identity;
        if (is_same_file(*known, it) && known->changed_nanoseconds == it.changed_nanoseconds)
            return &control->known_code[i];
    }
    return NULL;
}

/* Gives the answer. The file is at `path`, or else open as `descriptor`. */
static u32 ask(struct file_identity identity, u64 address, const char *path, int descriptor, u32 *plan_id) {
    const struct known_code *known = find_known(identity);
    if (known) return *plan_id = known->plan_id, known->answer;
    u64 reference, path_bytes = path ? text_length(path) : PATH_BYTES;
    struct module_record *request = allocate_shared(sizeof *request + path_bytes + 1, &reference);
    if (!request) return CALLS_UNCERTAIN;
    if (path) {
        append_text(request->path, path);
    } else {
        char link[32] = "/proc/self/fd/", *digit = link + text_length(link);
        for (int rest = descriptor; rest >= 10; rest /= 10) digit++;
        do *digit-- = '0' + descriptor % 10;
        while (descriptor /= 10);
        KERNEL(readlinkat, AT_FDCWD, link, request->path, path_bytes);
    }
    request->path_bytes = path_bytes;
    request->pid = process.pid;
    request->start = address;
    request->identity = identity;
    publish(&control->new_guard_requests, request, reference);
    await_taking(request);
    if (!__atomic_load_n(&request->taken, __ATOMIC_ACQUIRE)) return CALLS_UNCERTAIN;
    return *plan_id = request->plan_id, request->has_plan;
}

static const struct guard_plan *attach(u32 plan_id) {
    long address = KERNEL(shmat, plan_id, NULL, 0);
    return failed(address) ? NULL : (const struct guard_plan *)address;
}

bool guard_module(const struct module_record *module) {
    u32 plan_id, answer = ask(module->identity, module->start, module->path, -1, &plan_id);
    const struct guard_plan *plan = answer == CALLS_PLANNED ? attach(plan_id) : NULL;
    if (!plan) return answer == CALLS_NONE;
    u64 start = module->bias + plan->code_start, end = start + plan->code_bytes;
    bool is_done = module->start <= start && end <= module->end &&
                   write_trampolines(plan, start, end, plan->file_offset, PROT_READ | PROT_EXEC);
    KERNEL(shmdt, plan);
    return is_done;
}

bool may_make_call(const struct module_record *module, bool (*is_meant)(i32 number)) {
    u32 plan_id, answer = ask(module->identity, module->start, module->path, -1, &plan_id);
    const struct guard_plan *plan = answer == CALLS_PLANNED ? attach(plan_id) : NULL;
    if (!plan) return answer != CALLS_NONE;
    bool may = false;
    for (const struct planned_site *site = plan->sites; site < plan->sites + plan->site_count; site++)
        may |= site->number < 0 || is_meant(site->number);
    KERNEL(shmdt, plan);
    return may;
}

bool guard_mapping(const struct guarded_call *call) {
    const long *a = call->arguments;
    u64 start = call->result, end = start + ((a[1] + page_bytes - 1) & -page_bytes);
    struct stat status;
    if (KERNEL(fstat, a[4], &status)) return false;
    u32 plan_id, answer = ask(identity_of(&status), start, NULL, a[4], &plan_id);
    const struct guard_plan *plan = answer == CALLS_PLANNED ? attach(plan_id) : NULL;
    if (!plan) return answer == CALLS_NONE;
    bool is_done = write_trampolines(plan, start, end, a[5], a[2]);
    KERNEL(shmdt, plan);
    return is_done;
}
