//! Process ids mean the same only within one PID namespace.

use std::fs;
use std::os::unix::fs::MetadataExt;

/// Ours, by the number that the recorder gives a process's. `None` without `/proc`.
pub fn ours() -> Option<u64> {
    fs::metadata("/proc/self/ns/pid").ok().map(|it| it.ino())
}
