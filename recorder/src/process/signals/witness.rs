//! Tells a signal that went to our whole process group from one that went to us alone.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{fs, mem, ptr};

/// How long a signal may take to reach all of a group. `timeout` even signals its child first and
/// then the whole group, which this makes one request.
pub const SETTLING: Duration = Duration::from_millis(20);

/// An idle process in our group with every signal blocked.
///
/// Nothing in a signal says whether it went to us or to the group, yet the program must get it
/// exactly once: many take a second Ctrl-C as "quit without saving". One sent to the group stays
/// pending here.
pub struct Witness(Child);

impl Witness {
    pub fn start() -> Option<Self> {
        let mut command = Command::new("cat");
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        // SAFETY: both calls are async-signal-safe, and get a valid set.
        unsafe {
            command.pre_exec(|| {
                let mut all = mem::zeroed();
                libc::sigfillset(&mut all);
                libc::sigprocmask(libc::SIG_SETMASK, &all, ptr::null_mut());
                Ok(())
            })
        };
        command.spawn().ok().map(Self)
    }

    pub fn pid(&self) -> i32 {
        self.0.id() as i32
    }

    /// A bit for each signal that it has got, the lowest for signal 1.
    pub fn pending(&self) -> Option<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid())).ok()?;
        let mask = status.lines().find_map(|line| line.strip_prefix("ShdPnd:"))?;
        u64::from_str_radix(mask.trim(), 16).ok()
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
