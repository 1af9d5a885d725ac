//! What is known about a run besides its counts and samples. Findings are drawn from both.

use serde::{Deserialize, Serialize};

/// A run as seen from outside the program.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunFacts {
    pub runtime: Runtime,
    pub ending: Ending,
    /// Whether `--duration` ran out, so that we stopped the program.
    pub timed_out: bool,
    pub wall_seconds: f64,
    /// User and system time of the program and its children, as the kernel accounts for it.
    pub cpu_seconds: f64,
    /// How long it was ready to run, but other programs had the cores.
    pub queued_seconds: f64,
    /// How many runs were added up.
    pub repeats: u32,
    /// The most threads seen at once in one process.
    pub most_threads: usize,
    /// Whether the program called `moncontrol(0)`.
    pub paused: bool,
    /// What the runtime had to drop, each as a clause: "12 calls were dropped when the disk was full".
    pub losses: Vec<String>,
    /// Why glibc's runtime stood in for the recorder, as a clause: "the program is linked statically".
    pub fallback: Option<String>,
    /// Why nothing was written, as a clause.
    pub nothing_written: Option<String>,
}

/// What counts the calls and takes the samples.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Runtime {
    #[default]
    Builtin,
    Glibc,
}

/// How a program ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ending {
    Exited(u8),
    Signalled(u8),
}

impl Ending {
    /// The status that a shell would give.
    pub fn status(self) -> u8 {
        match self {
            Self::Exited(status) => status,
            Self::Signalled(signal) => signal.saturating_add(128),
        }
    }
}

impl Default for Ending {
    fn default() -> Self {
        Self::Exited(0)
    }
}

/// How the program came to be built, which decides what advice can be pasted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Route {
    /// We built it.
    Cargo(CargoRoute),
    /// Someone else built it, and we ran it.
    Exec,
    /// Someone else built it and ran it.
    #[default]
    BareGmon,
}

/// The words of a `cargo gprof run`, `test` or `bench`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CargoRoute {
    pub subcommand: String,
    /// Cargo's flags as the user gave them: `--bin app`.
    pub cargo_flags: Vec<String>,
    /// Ours: `--opt-level 2 --no-inline`.
    pub build_flags: Vec<String>,
    /// What followed `--`.
    pub arguments: Vec<String>,
    /// Whether Rust functions were built to be counted.
    pub rust_counts: bool,
}
