/* Tells the command what it needs to poll this process's off-CPU threads from outside.
 *
 * Nothing here runs when a thread blocks, so a wait costs the program nothing. */
#include "core.h"

/* Serves while there is no record. */
static struct process_record unpublished;
static struct process_record *record = &unpublished;

void announce_process(void) {
    u64 reference = 0, signal_return = record->signal_return;
    record = allocate_shared(sizeof *record, &reference);
    listed_modules.record = reference;
    if (!record) {
        record = &unpublished;
        return;
    }
    record->pid_namespace = process.pid_namespace;
    record->pid = process.pid;
    record->program_module = program_module();
    record->is_paused = process.paused;
    record->signal_return = signal_return;
    record->module_list = (u64)&listed_modules;
    publish(&control->new_processes, record, reference);
}

void announce_signal_return(u64 address) {
    record->signal_return = address;
}

void announce_thread(void) {
    record->threads_started++;
}

void announce_pause(void) {
    record->is_paused = process.paused;
}
