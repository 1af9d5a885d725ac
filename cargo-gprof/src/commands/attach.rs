//! `cargo gprof attach`.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use gprof_analysis::run::{Analysis, Detail};
use gprof_recorder::attach::RunningProcess;
use gprof_recorder::snapshot::live_runs;

use super::snapshot::Snapshot;
use crate::failure::{Failure, Result};
use crate::output::{ReportOptions, Stream};
use crate::runs::Runs;
use crate::session::sudo::Caller;
use crate::{console, session, times};

pub const EXAMPLES: &str = "\
Examples:
  cargo gprof attach 4711                     until Ctrl-C
  cargo gprof attach 4711 --for 10s -o server.html
  cargo gprof attach 4711 --for 10s --measure wait";

#[derive(Args)]
pub struct Attach {
    /// The id of the process
    #[arg(value_name = "PID")]
    pid: u32,
    /// Record for this long, such as 10s [default: until Ctrl-C, or until the process ends]
    #[arg(long = "for", value_name = "TIME", value_parser = times::length)]
    duration: Option<Duration>,
    /// Keep the run in this folder, which is never pruned
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Samples for each second of a thread's CPU time [default: 1000, and more while threads are short]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(10..=20_000))]
    rate: Option<u32>,
    #[command(flatten)]
    report: ReportOptions,
}

impl Attach {
    pub fn execute(self) -> Result<u8> {
        self.report.check()?;
        let process =
            RunningProcess::find(self.pid).map_err(|why| Failure::new(&why).help(why.help()))?;
        let caller = Caller::of_sudo();
        let live = caller
            .meanwhile(live_runs)?
            .into_iter()
            .find(|run| process.ancestors().any(|pid| pid == run.pid));
        if let Some(live) = live.filter(|_| process.is_recorded()) {
            caller.for_good()?;
            return Snapshot::of(live.folder, self.duration, self.out, self.report).execute();
        }
        // A broken manifest nearby has nothing to do with the process.
        let runs = caller.meanwhile(|| Runs::find(None, None).unwrap_or_else(|_| Runs::here()))?;
        let mut folder = caller.meanwhile(|| runs.create(self.out.as_deref()))??;
        let (recording, mut facts) = process.record(self.duration, self.rate, || {
            let until = self.duration.map_or("until Ctrl-C".to_owned(), |it| format!("for {it:?}"));
            console::status(
                "Recording",
                format_args!("{} (pid {}) {until}", process.name, process.pid),
            );
        });
        facts.out = self.out;
        // Only root may be able to read the process's files.
        let analysis = Analysis::of(&recording, &facts, Detail::Profile);
        caller.for_good()?;
        session::store_and_present(analysis, &runs, &mut folder, &self.report, Stream::Stdout)
            .map(|(_, status)| status)
    }
}
