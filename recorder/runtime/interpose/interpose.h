/* Stands in front of those of libc's functions that would lose the recorder, or show it. */
#pragma once

#include "../core/core.h"
#include "../core/next.h"

#pragma GCC visibility push(hidden)

/* signals.c */

void measure_signal_frames(void);

/* handlers.c */

/* As the program gave them, for the signals that lead to the relay. */
extern struct kernel_action relayed[_NSIG];

/* actions.c */

/* Turns the program's `action`, which may be NULL, into the one to install. Gives what
 * `reveal_action` needs to turn the kernel's old one into the program's. */
struct kernel_action exchange_action(int signal, struct kernel_action *action);
void reveal_action(struct kernel_action *old, const struct kernel_action *before);

/* seccomp.c */

/* The option of `prctl` that forbids new code. It is later than some headers. */
enum { SET_MDWE = 65 };

/* Makes the program's call of `seccomp`, or of `prctl` with PR_SET_SECCOMP. */
long set_filter(long number, long operation, long b, long c);

/* code.c */

/* Before the program changes the protection of its memory. */
void note_protection(u64 address, u64 bytes, int protection);

/* limits.c */

void note_limits(void);

/* exec.c */

void remember_control_id(const char *id);
/* The value, or NULL. */
const char *find_variable(char *const *environment, const char *name_and_equals);

#pragma GCC visibility pop
