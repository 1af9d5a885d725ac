//! All that one run left, before any address has a name.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::latency::TimedCalls;
use super::stack_table::StackTable;
use super::sums::Sums;
use crate::events::Member;
use crate::measure::{Measure, Unit};

/// Counted calls, and the sums of events.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Recording {
    /// The program first.
    pub modules: Vec<Module>,
    /// Those that have events.
    pub threads: Vec<Thread>,
    /// The counted calls.
    pub arcs: Vec<CountedArc>,
    /// What the calls into prebuilt libraries lead to.
    pub imports: Vec<Import>,
    /// The stacks of the events.
    pub stacks: StackTable<Address>,
    /// The events.
    pub sums: Sums,
    /// How long the calls of chosen functions took.
    pub timed_calls: TimedCalls,
    /// What was recorded besides CPU time, even where it came to nothing.
    pub more_measures: Vec<Measure>,
    /// How time was measured.
    pub sampling: Sampling,
    /// What the linked runtime says besides, if that wrote it.
    pub linked: Option<LinkedFacts>,
    /// The workspace that the program was built from; empty if that is not known.
    pub members: Vec<Member>,
    /// Whether its programs are the tests of one project, so that what they have in common is
    /// one function, in the module `tests`.
    pub is_test_suite: bool,
}

/// What the linked runtime puts in the spare bytes of a `gmon.out`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LinkedFacts {
    /// The CPU time that the samples should come to.
    pub used: std::time::Duration,
    /// Whether there was no memory for some calls.
    pub has_lost_calls: bool,
}

/// An executable or a shared library.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Module {
    /// What reports call it: a file name, or a label such as `[vdso]` or `[generated code]`.
    pub name: String,
    /// Where its ELF file is. Without one, the whole module is one row.
    pub path: Option<PathBuf>,
}

/// A link-time address **inside** an instruction: a return address has been moved back by one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Address {
    /// Index into [`Recording::modules`].
    pub module: usize,
    /// As the module's own symbols count it.
    pub in_module: u64,
}

/// Where samples came from. Ids are 0 where the runtime does not tell.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Thread {
    /// Its process.
    pub pid: u32,
    /// The kernel's id of the thread.
    pub tid: u32,
    /// Empty if unknown.
    pub name: String,
}

impl Thread {
    /// The id of all the processes, or threads, that came after the recorder had told enough apart.
    pub const LATER: u32 = u32::MAX;
}

/// How often one call instruction led to one function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CountedArc {
    /// The process that made the calls; 0 if unknown.
    pub pid: u32,
    /// The call instruction, if it lies in a known module.
    pub caller: Option<Address>,
    /// The callee's call to the counting hook, or the symbol of an import.
    pub callee: Address,
    /// For a call into a prebuilt library, an index into [`Recording::imports`].
    pub import: Option<usize>,
    /// Exact, unless a finding says otherwise.
    pub calls: u64,
}

/// A function of a prebuilt library, as the program's own modules call it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Import {
    /// As the linker spells it. One address may have several.
    pub symbol: String,
    /// Whether the symbol is an `ifunc`, which only chooses the code that runs.
    pub has_variants: bool,
    /// Whether calls can also reach it uncounted: from a library, or through a pointer.
    pub has_other_callers: bool,
}

/// How the time was measured.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sampling {
    /// Samples for each `unit`; 0 if unknown.
    pub rate: u32,
    /// The lower rate that some threads had once they had plenty of samples.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slow_rate: Option<u32>,
    /// What every time counts. Firmware may use `cycles` or plain `samples`.
    pub unit: Unit,
    /// Where the time beneath a function comes from.
    pub total_times: TotalTimes,
    /// Time spent counting and sampling, which no function is billed for.
    pub recorder_seconds: f64,
    /// Unknown where the recorder did not run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clock: Option<Clock>,
    /// Whether calls into prebuilt libraries were counted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub counts_library_calls: bool,
}

impl Sampling {
    /// The rate that `samples` in `seconds` were taken at, on average.
    pub(crate) fn mean_rate(&self, samples: u64, seconds: f64) -> u32 {
        let seen = (samples as f64 / seconds).round() as u32;
        self.slow_rate.map_or(self.rate, |slow| seen.max(slow).min(self.rate))
    }
}

/// What told the recorder when to sample user code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Clock {
    /// A `perf_event` clock for each thread.
    #[serde(rename = "perf_event")]
    Precise,
    /// A wall-clock timer for each thread, kept to its CPU time.
    #[serde(rename = "timer")]
    Timer,
    /// The kernel's tick.
    #[serde(rename = "tick")]
    Tick,
    /// The tick, in the threads that had to do without a precise clock.
    #[serde(rename = "mixed")]
    Mixed,
}

impl fmt::Display for Clock {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Precise => "perf_event",
            Self::Timer => "per-thread timers",
            Self::Tick => "the kernel's tick",
            Self::Mixed => "a precise clock and the kernel's tick",
        })
    }
}

/// Where the time beneath a function comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TotalTimes {
    /// From whole stacks.
    Measured,
    /// Shared out by call counts, as if every call cost the same.
    #[default]
    Estimated,
}
