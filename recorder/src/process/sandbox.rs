//! What the seccomp filters that we run under allow.

use std::fs;
use std::os::fd::{FromRawFd, OwnedFd};
use std::sync::LazyLock;

use perf_event_open_sys::bindings::{
    PERF_COUNT_SW_TASK_CLOCK, PERF_FLAG_FD_CLOEXEC, PERF_TYPE_SOFTWARE, perf_event_attr,
};
use rustix::process::{Pid, WaitOptions, waitpid};

/// A clock that never runs, if `perf_event` can be had here.
pub fn open_perf_event() -> Option<OwnedFd> {
    static MAY_ASK: LazyLock<bool> =
        LazyLock::new(|| seccomp_filters() == 0 || child_survives_asking());
    MAY_ASK.then(open_precise_clock).flatten()
}

/// How many the kernel has for us. Before Linux 5.9 it tells only whether there are any.
pub fn seccomp_filters() -> u32 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let field = |name| status.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok());
    field("Seccomp_filters:").or(field("Seccomp:").map(|mode: u32| mode.min(1))).unwrap_or(0)
}

/// One like the recorder's, which never runs.
fn open_precise_clock() -> Option<OwnedFd> {
    let mut wanted = perf_event_attr::default();
    (wanted.type_, wanted.config) = (PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK.into());
    wanted.set_disabled(1);
    wanted.set_exclude_kernel(1);
    wanted.set_exclude_hv(1);
    // SAFETY: the pointer is to a local, and a new descriptor has no other owner.
    unsafe {
        let flags = PERF_FLAG_FD_CLOEXEC.into();
        let event = perf_event_open_sys::perf_event_open(&mut wanted, 0, -1, -1, flags);
        (event >= 0).then(|| OwnedFd::from_raw_fd(event))
    }
}

/// systemd's filters answer a forbidden system call by killing the process that makes it.
fn child_survives_asking() -> bool {
    // SAFETY: the child makes system calls and nothing else, and never returns.
    let child = unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::prctl(libc::PR_SET_DUMPABLE, 0);
            libc::_exit(open_precise_clock().is_none().into());
        }
        child
    };
    let ending =
        Pid::from_raw(child.max(0)).map(|child| waitpid(Some(child), WaitOptions::empty()));
    matches!(ending, Some(Ok(Some((_, status)))) if status.exit_status() == Some(0))
}
