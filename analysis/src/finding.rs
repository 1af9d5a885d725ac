//! What the reader of a profile must know, as a value.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Something that the reader of a profile must know.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// Its kind.
    pub code: Code,
    /// Whether it needs action.
    pub level: Level,
    /// What was seen: a headline, and then perhaps lines of detail. Control characters in the
    /// user's names are already spelled out, so every line break is ours.
    pub message: String,
    /// The next step; commands stand in backticks.
    pub help: String,
    /// The functions that it is about.
    pub functions: Vec<String>,
}

/// Whether a finding needs action.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// The profile is empty or misleading.
    Warning,
    /// The profile is right, within a limit that is worth knowing.
    Note,
}

/// The kinds of finding. `docs/findings.md` explains each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    /// Much of the time is in functions that lost their counts to inlining.
    Inlined,
    /// The compiler probably deleted the program's work.
    OptimizedAway,
    /// A compile or the link lacked `-pg`.
    NotInstrumented,
    /// Nothing was written.
    NoProfile,
    /// The shares of time are noise.
    FewSamples,
    /// Most of the wall time is not CPU time.
    MostlyWaiting,
    /// glibc's runtime saw much less CPU time than was used.
    UnsampledTime,
    /// Counts may be off.
    LossyCounts,
    /// Counting makes tiny functions look heavier than they are.
    CountingOverhead,
    /// Names or lines are missing.
    NoSymbols,
    /// The `gmon.out` is from another build.
    StaleProfile,
    /// glibc's runtime stood in for the recorder.
    BasicRuntime,
    /// Several functions share one body, and so one row.
    FoldedFunctions,
    /// What the recorder takes of a resource limit may have made the program fail.
    TightLimit,
    /// Where threads were blocked could not be seen.
    WaitsUnseen,
    /// Only the kernel's tick was at hand, and the program's rhythm defeats it.
    BiasedSamples,
    /// `--heap` could not see the program's allocator.
    HeapUnseen,
    /// Under `--count-inlined`, the second run did not do what the first did.
    Unrepeatable,
    /// `--delay` or a snapshot left a part of the run out.
    PartialRun,
    /// The program may have needed its tail calls to stay within its stack.
    StackOverflow,
    /// `--latency` could not time all that it was asked to.
    Untimed,
    /// An async task held its worker for long without yielding.
    LongPoll,
    /// The program is async, but what its tasks awaited could not be seen.
    AwaitsUnseen,
}

impl Finding {
    pub(crate) fn warning(code: Code, message: impl Into<String>, help: impl Into<String>) -> Self {
        let (message, help) = (message.into(), help.into());
        Self { code, level: Level::Warning, message, help, functions: Vec::new() }
    }

    pub(crate) fn note(code: Code, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { level: Level::Note, ..Self::warning(code, message, help) }
    }

    pub(crate) fn about(self, functions: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { functions: functions.into_iter().map(Into::into).collect(), ..self }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl FromStr for Code {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(serde::de::value::StrDeserializer::new(name))
    }
}

impl fmt::Display for Level {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}
