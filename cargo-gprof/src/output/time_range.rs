//! `--from` and `--to`.

use std::time::Duration;

use clap::Args;
use gprof_analysis::measure::Measure;
use gprof_analysis::run::Run;

use super::format::Format;
use crate::failure::{Failure, Result};
use crate::times;

#[derive(Args, Clone, Copy, Debug, Default)]
pub struct TimeRangeOptions {
    /// Leave out what came before this moment of the run, such as 2s, and the call counts
    #[arg(long, value_name = "TIME", value_parser = times::moment)]
    pub from: Option<Duration>,
    /// Leave out what came after this moment of the run, and the call counts
    #[arg(long, value_name = "TIME", value_parser = times::length)]
    pub to: Option<Duration>,
}

impl TimeRangeOptions {
    pub fn is_given(self) -> bool {
        self.from.is_some() || self.to.is_some()
    }

    /// Finds what is wrong whatever the run.
    pub fn check(self, format: Format) -> Result<()> {
        if self.from.zip(self.to).is_some_and(|(from, to)| from >= to) {
            return Err(Failure::usage("--from must come before --to")
                .help("both count from the start of the run, as in `--from 2s --to 5s`"));
        }
        if self.is_given() && format == Format::Gprof {
            return Err(Failure::usage("GNU gprof reads a gmon.out, which has no timeline")
                .help("leave out --from and --to, or choose another format"));
        }
        Ok(())
    }

    /// Whether `measure` can be narrowed as asked.
    pub fn suits(self, run: &Run, measure: Measure) -> bool {
        !self.is_given() || run.has_timeline(measure)
    }

    /// Finds what keeps `run` from having the time range.
    pub fn check_in(self, run: &Run, measure: Measure) -> Result<()> {
        if !self.suits(run, measure) {
            return Err(match run.has_timeline(Measure::Cpu) {
                true => Failure::new(format_args!("the measure `{measure}` has no timeline"))
                    .help("leave out --from and --to; `--delay` and `snapshot --for` record a part of a run"),
                false => Failure::new("this run has no timeline, which --from and --to need")
                    .help("profile the program again under the recorder"),
            });
        }
        match self.from.zip(run.wall_seconds) {
            Some((from, wall)) if from.as_secs_f64() >= wall => Err(Failure::new(format_args!(
                "--from is past the end of the run, which took {wall:.3}s"
            ))
            .help("choose an earlier moment")),
            _ => Ok(()),
        }
    }
}
