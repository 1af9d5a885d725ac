//! Off-CPU time: the kinds of wait, and why waits may go unseen.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::measure::Measure;

/// A poll of an async task that runs or blocks for this long holds up the other tasks notably.
pub const LONG_POLL_SECONDS: f64 = 0.01;

/// What a blocked thread, or a suspended task, waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WaitKind {
    /// A mutex, a read-write lock or a file lock.
    Lock,
    /// Word from another thread: a condition variable, a channel, a semaphore or a barrier.
    Condition,
    /// A message on an async channel, or room for one.
    Channel,
    /// Time to pass.
    Sleep,
    /// A file, or a page that must be read.
    Disk,
    /// The other end of a socket.
    Socket,
    /// A new connection.
    Accept,
    /// The other end of a pipe or a message queue.
    Pipe,
    /// The user, or a terminal that is slow to take output.
    Terminal,
    /// Any of several descriptors, as in an event loop.
    Events,
    /// A child process to end.
    Child,
    /// Another thread, or task, to end.
    Join,
    /// A closure of `spawn_blocking` to end.
    Blocking,
    /// Its executor: the task is woken, but not yet polled.
    Ready,
    /// A signal.
    Signal,
    /// Work: the thread is in the idle loop of a known pool, or the task has none of the user's code.
    /// Never seen, but judged when shown.
    Parked,
    /// Anything else, or what could not be seen.
    #[serde(other)]
    Other,
}

impl WaitKind {
    pub(crate) const ALL: [Self; 17] = [
        Self::Lock,
        Self::Condition,
        Self::Channel,
        Self::Sleep,
        Self::Disk,
        Self::Socket,
        Self::Accept,
        Self::Pipe,
        Self::Terminal,
        Self::Events,
        Self::Child,
        Self::Join,
        Self::Blocking,
        Self::Ready,
        Self::Signal,
        Self::Parked,
        Self::Other,
    ];

    /// The kinds that count in no share of `measure`. A task that joins another would count twice,
    /// and one that accepts connections or signals is suspended for all of the run.
    pub(crate) fn set_apart(measure: Measure) -> &'static [Self] {
        match measure {
            Measure::Await => &[Self::Parked, Self::Join, Self::Accept, Self::Signal],
            _ => &[Self::Parked],
        }
    }

    /// Whether it can be what holds a program up. The others wait for work, or for a thread or a
    /// process whose own time tells more.
    pub(crate) fn holds_up(self) -> bool {
        !matches!(self, Self::Parked | Self::Join | Self::Child | Self::Signal | Self::Accept)
    }
}

impl fmt::Display for WaitKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// What kept the waits of a run, or of one program in it, from being seen.
#[derive(Clone, Debug, PartialEq)]
pub enum Obstacle {
    /// The program ran in an emulator.
    Emulated,
    /// The kernel keeps no `schedstat` for threads.
    NoSchedulerSums,
    /// The kernel did not let us see where this program's threads stood.
    Refused(String),
    /// This program ran where its threads have other ids.
    OtherNamespace(String),
    /// For this many seconds, a large part of the run, we did not get to poll.
    Late(f64),
}
