//! Our own signal handlers, which only count.

use std::mem;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use libc::c_int;

/// More than the highest signal number on any architecture.
const SIGNALS: usize = 129;

static ARRIVALS: [AtomicU32; SIGNALS] = [const { AtomicU32::new(0) }; SIGNALS];

extern "C" fn count_arrival(signal: c_int) {
    ARRIVALS[signal as usize].fetch_add(1, Relaxed);
}

/// How often `signal` has been caught since it was last taken.
pub fn arrivals(signal: c_int) -> u32 {
    ARRIVALS[signal as usize].load(Relaxed)
}

pub fn take_arrivals(signal: c_int) -> u32 {
    ARRIVALS[signal as usize].swap(0, Relaxed)
}

/// What a signal does to us. A program that we start inherits only [`Action::Ignore`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Default,
    Ignore,
    Count,
}

impl Action {
    /// Gives the action that it replaces.
    pub fn set(self, signal: c_int) -> Self {
        // SAFETY: all zeros is a valid `sigaction`, and the handler touches only an atomic.
        let old = unsafe {
            let (mut new, mut old): (libc::sigaction, libc::sigaction) = mem::zeroed();
            new.sa_flags = libc::SA_RESTART;
            new.sa_sigaction = match self {
                Self::Default => libc::SIG_DFL,
                Self::Ignore => libc::SIG_IGN,
                Self::Count => count_arrival as *const () as usize,
            };
            libc::sigaction(signal, &new, &mut old);
            old.sa_sigaction
        };
        match old {
            libc::SIG_DFL => Self::Default,
            libc::SIG_IGN => Self::Ignore,
            _ => Self::Count,
        }
    }
}

/// Starts counting `signal`, and gives the action as it was. What `nohup` made us ignore stays
/// ignored, since the program must inherit that.
pub fn catch(signal: c_int) -> Action {
    let old = Action::Count.set(signal);
    if old == Action::Ignore {
        old.set(signal);
    }
    take_arrivals(signal);
    old
}
