//! `--slower-than`.

use std::time::Duration;

use clap::Args;
use gprof_analysis::measure::Measure;
use gprof_analysis::run::Run;

use crate::failure::{Failure, Result};
use crate::times;

#[derive(Args, Clone, Copy, Debug, Default)]
pub struct SlowCallOptions {
    /// Keep only what ran inside calls that --latency timed and that took at least this long, such as 15ms
    #[arg(long, value_name = "TIME", value_parser = times::moment)]
    pub slower_than: Option<Duration>,
}

impl SlowCallOptions {
    /// Whether `measure` can be narrowed as asked.
    pub fn suits(self, measure: Measure) -> bool {
        self.slower_than.is_none() || measure.is_sampled()
    }

    /// Finds what keeps `run` from being narrowed.
    pub fn check_in(self, run: &Run, measure: Measure) -> Result<()> {
        if self.slower_than.is_some() && !run.has_timed_calls() {
            return Err(Failure::new("this run has no timed calls, which --slower-than needs")
                .help("profile the program again with `--latency REGEX`"));
        }
        if !self.suits(measure) {
            return Err(Failure::usage(format_args!(
                "--slower-than narrows the times of threads, and not `{measure}`"
            ))
            .help("choose `--measure cpu`, `wait` or `wall`"));
        }
        Ok(())
    }

    /// For what has no stacks by call. `what` is its name.
    pub fn refuse(self, what: &str) -> Result<()> {
        let failure = Failure::usage(format_args!("--slower-than cannot narrow {what}"));
        self.slower_than.map_or(Ok(()), |_| Err(failure.help("give `report` a run folder instead")))
    }
}
