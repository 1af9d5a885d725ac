//! What is known about a run besides its counts and samples.

use super::each;
pub use crate::observed::{CargoRoute, Ending, Route, Runtime};
use crate::observed::{Facts, Fallback, Loss, NothingWritten};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunFacts {
    pub runtime: Runtime,
    pub ending: Ending,
    pub timed_out: bool,
    pub wall_seconds: f64,
    pub cpu_seconds: f64,
    pub queued_seconds: f64,
    pub repeats: u32,
    pub most_threads: usize,
    pub paused: bool,
    pub losses: Vec<String>,
    pub fallback: Option<String>,
    pub nothing_written: Option<String>,
}

impl RunFacts {
    pub(super) fn upgraded(&self, command: Vec<String>, route: &Route) -> Facts {
        let mut facts = Facts { command, route: route.clone(), ..Facts::default() };
        (facts.runtime, facts.ending, facts.timed_out) =
            (self.runtime, self.ending, self.timed_out);
        (facts.wall_seconds, facts.cpu_seconds) = (self.wall_seconds, self.cpu_seconds);
        (facts.queued_seconds, facts.repeats) = (self.queued_seconds, self.repeats);
        (facts.most_threads, facts.paused) = (self.most_threads, self.paused);
        facts.losses = each(&self.losses, |loss| Loss::Other(loss.clone()));
        facts.fallback = self.fallback.clone().map(Fallback::Other);
        facts.nothing_written = self.nothing_written.clone().map(NothingWritten::Other);
        facts
    }
}
