//! Records a process that has no runtime of ours in it. Nothing is loaded, stopped or signalled.
//!
//! Where `perf_event` is refused, CPU time has no stacks. Stopping a thread with `ptrace` would get
//! them, but it can end a system call with EINTR, and it is biased whenever we compete for a core.

mod account;
mod address_space;
mod copied_stack;
mod memory_image;
mod pace;
mod perf_events;
mod records;
mod ring;
mod sampler;
mod target;

use std::time::Duration;

use gprof_analysis::events::Recording;
use gprof_analysis::events::facts::Facts;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::process::signals::{self, Signals};
pub(crate) use sampler::Sampler;
pub use target::{RunningProcess, Unattachable};

const LONGEST_NAP: Duration = Duration::from_millis(10);

impl RunningProcess {
    /// Records it until `duration` is over, we are asked to stop, or it ends.
    pub fn record(
        &self,
        duration: Option<Duration>,
        rate: Option<u32>,
        started: impl FnOnce(),
    ) -> (Recording, Facts) {
        // Each thread takes a descriptor for each processor.
        let limit = getrlimit(Resource::Nofile);
        let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
        let mut signals = Signals::catch();
        let mut sampler = Sampler::attach(self.pid, &self.name, self.machine, rate);
        started();
        let left = |elapsed| duration.map_or(LONGEST_NAP, |it| it.saturating_sub(elapsed));
        while !left(sampler.elapsed()).is_zero() && !signals::was_interrupted() && self.is_alive() {
            sampler.drain_and_nap(left(sampler.elapsed()).min(LONGEST_NAP));
            signals.relay(None);
        }
        let wall_seconds = sampler.elapsed().as_secs_f64();
        // The time in the run queue is a measure, which bounds this one.
        let queued_seconds = wall_seconds;
        let mut facts = Facts {
            command: self.command.clone(),
            wall_seconds,
            queued_seconds,
            repeats: 1,
            ..Facts::default()
        };
        (sampler.into_recording(&mut facts), facts)
    }
}
