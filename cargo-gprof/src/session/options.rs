//! The flags that say how a program is to be recorded.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use gprof_analysis::events::facts::Runtime;
use gprof_analysis::symbols::timed::Matcher;
use gprof_recorder::Options;
use regex::Regex;

use crate::times;

/// The flags of every subcommand that runs a program.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Recording")]
pub struct RecordOptions {
    /// Keep the run in this folder, which is never pruned
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,

    /// What counts the calls and takes the samples [default: builtin]
    #[arg(long, value_parser = runtimes())]
    pub runtime: Option<Runtime>,

    /// Samples for each second of a thread's CPU time, from 10 to 20000 [default: 1000, and 400 once a thread has computed for long]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(10..=20_000))]
    pub rate: Option<u32>,

    /// Leave out the program's start-up: begin to record after this long, such as 5s
    #[arg(long, value_name = "TIME", value_parser = times::moment)]
    pub delay: Option<Duration>,

    /// Stop the program after recording for this long, such as 10s: SIGTERM, then SIGKILL 3 s later
    #[arg(long, value_name = "TIME", value_parser = times::length)]
    pub duration: Option<Duration>,

    /// Run the program N times and add the runs up
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub repeat: Option<u32>,

    /// Also record every allocation with its stack, for --measure allocations, bytes, peak, leaked and temporary
    #[arg(long)]
    pub heap: bool,

    /// Time every call of the functions that match, for percentiles and --slower-than; may be repeated
    #[arg(long, value_name = "REGEX")]
    pub latency: Vec<Regex>,

    /// Do not record where threads wait, which --measure wait and wall need
    #[arg(long)]
    pub no_waits: bool,

    /// Count every call in the hook, and put no stubs into the program's code
    #[arg(long)]
    pub no_fast_path: bool,

    /// Exit as if the program had succeeded, so that only our own errors and gates count
    #[arg(long)]
    pub ignore_status: bool,

    /// Whether to say how the calls were counted.
    #[arg(skip)]
    pub is_verbose: bool,

    /// Whether other programs are run with the same flags.
    #[arg(skip)]
    pub is_one_of_several: bool,
}

impl RecordOptions {
    pub(super) fn for_recorder(&self) -> Options {
        Options {
            runtime: self.runtime,
            rate: self.rate,
            delay: self.delay.filter(|delay| !delay.is_zero()),
            duration: self.duration,
            repeats: self.repeat.unwrap_or(1),
            heap: self.heap,
            latency: Matcher::new(self.latency.clone()),
            is_one_of_several: self.is_one_of_several,
            waits: !self.no_waits,
            fast_path: !self.no_fast_path,
        }
    }
}

fn runtimes() -> impl TypedValueParser<Value = Runtime> {
    let names = [
        PossibleValue::new("builtin").help("Our recorder: exact counts and whole stacks"),
        PossibleValue::new("glibc")
            .help("The program's own runtime, linked or glibc's, which writes a gmon.out"),
    ];
    PossibleValuesParser::new(names)
        .map(|name| if name == "glibc" { Runtime::Glibc } else { Runtime::Builtin })
}
