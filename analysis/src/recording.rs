//! What a runtime saw, by address.
//!
//! A `gmon.out` is a recording with one module and stacks one frame deep.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Counted calls and sampled stacks, before any address has a name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Recording {
    pub modules: Vec<Module>,
    pub threads: Vec<Thread>,
    pub arcs: Vec<CountedArc>,
    pub stacks: Vec<SampledStack>,
    pub sampling: Sampling,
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
    pub in_module: u64,
}

/// Where samples came from. Ids are 0 where the runtime does not tell.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Thread {
    pub pid: u32,
    pub tid: u32,
    pub name: String,
}

impl Thread {
    /// The id of all the processes, or threads, that came after the recorder had told enough apart.
    pub const LATER: u32 = u32::MAX;
}

/// How often one call instruction led to one function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CountedArc {
    pub pid: u32,
    /// The call instruction, if it lies in a known module.
    pub caller: Option<Address>,
    /// The callee's call to the counting hook.
    pub callee: Address,
    pub calls: u64,
}

/// The CPU time that one thread spent with one stack.
#[derive(Clone, Debug, PartialEq)]
pub struct SampledStack {
    /// Index into [`Recording::threads`].
    pub thread: usize,
    /// Innermost frame first.
    pub frames: Vec<Address>,
    pub samples: u64,
    pub seconds: f64,
}

/// How the time was measured.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sampling {
    /// Samples for each `unit`; 0 if unknown.
    pub rate: u32,
    /// What every "seconds" figure counts. Firmware may use `cycles` or plain `samples`.
    pub unit: String,
    pub total_times: TotalTimes,
    /// Time spent counting and sampling, which no function is billed for.
    pub recorder_seconds: f64,
}

impl Sampling {
    /// The unit of every runtime on Linux.
    pub const SECONDS: &str = "seconds";
}

impl Default for Sampling {
    fn default() -> Self {
        Self {
            rate: 0,
            unit: Self::SECONDS.to_owned(),
            total_times: TotalTimes::Estimated,
            recorder_seconds: 0.0,
        }
    }
}

/// Where the time beneath a function comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TotalTimes {
    /// From whole stacks.
    Measured,
    /// Shared out by call counts, as if every call cost the same.
    Estimated,
}
