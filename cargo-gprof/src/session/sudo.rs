//! Under `sudo`, files are written as the user who called it, so that they are that user's.

use std::io;

use crate::failure::{OrFail, Result};

/// That user's id and group, if we run under `sudo`.
pub struct Caller(Option<(libc::uid_t, libc::gid_t)>);

impl Caller {
    pub fn of_sudo() -> Self {
        let id = |name| std::env::var(name).ok()?.parse().ok();
        Self(id("SUDO_UID").zip(id("SUDO_GID")).filter(|_| rustix::process::geteuid().is_root()))
    }

    /// Does `work` as the caller, and then is root again.
    pub fn meanwhile<T>(&self, work: impl FnOnce() -> T) -> Result<T> {
        let Some((user, group)) = self.0 else { return Ok(work()) };
        become_user(user, group, 0)?;
        let outcome = work();
        // SAFETY: takes no pointer.
        checked(unsafe { libc::setresuid(0, 0, 0) | libc::setresgid(0, 0, 0) }).map(|()| outcome)
    }

    pub fn for_good(&self) -> Result<()> {
        self.0.map_or(Ok(()), |(user, group)| become_user(user, group, user))
    }
}

/// `saved` is the user that we may become again. A program that we start may not.
fn become_user(user: libc::uid_t, group: libc::gid_t, saved: libc::uid_t) -> Result<()> {
    // SAFETY: the only pointer is to a local, and is for one element.
    checked(unsafe {
        libc::setgroups(1, &group)
            | libc::setresgid(group, group, group)
            | libc::setresuid(user, user, saved)
    })
}

fn checked(result: libc::c_int) -> Result<()> {
    let outcome = if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) };
    outcome.or_cannot("act as the user who called sudo")
}
