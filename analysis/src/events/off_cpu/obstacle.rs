//! Why waits could not be seen.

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
    /// For this many seconds, a large part of the run, we did not get to look.
    Late(f64),
}
