//! What is known about a run besides its counts and events. Findings are drawn from both.
//!
//! These are values with their numbers. `checks::clauses` alone puts them into words.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::counting::CountedBy;
use super::heap::{LinkedAllocator, LiveHeap};
use super::off_cpu;
use crate::file::error::Error;

/// A run as seen from outside the program.
#[derive(Debug, Default)]
pub struct Facts {
    /// The program and its arguments.
    pub command: Vec<String>,
    /// How the program came to be built.
    pub route: Route,
    /// The folder that `--out` gave, where a bare `report` does not look.
    pub out: Option<PathBuf>,
    /// The runtime that ran.
    pub runtime: Runtime,
    /// How the program ended; of several runs, the first that failed.
    pub ending: Ending,
    /// Whether `--duration` ran out, so that we stopped the program.
    pub timed_out: bool,
    /// How much of its start `--delay` left out.
    pub delay: Option<Duration>,
    /// Which part was taken of a run that was going on.
    pub snapshot: Option<Snapshot>,
    /// What could be seen of a process that had no runtime in it.
    pub outside: Option<Outside>,
    /// From its start until its last process ended, or of the part that was recorded.
    pub wall_seconds: f64,
    /// User and system time of the program and its children, as the kernel accounts for it.
    pub cpu_seconds: f64,
    /// How long it was ready to run, but other programs had the cores.
    pub queued_seconds: f64,
    /// How often its threads gave up their cores to wait.
    pub sleeps: u64,
    /// How the kernel's ticks fell on each process that ran for long enough to tell.
    pub rhythms: Vec<Rhythm>,
    /// How many runs were added up.
    pub repeats: u32,
    /// The most threads seen at once in one process.
    pub most_threads: usize,
    /// Whether the program called `moncontrol(0)`.
    pub paused: bool,
    /// How the recorder counted the calls into each file, by the file's name.
    pub counted_by: Vec<(String, CountedBy)>,
    /// Whether `--heap` was given.
    pub wants_heap: bool,
    /// How large the heap was over time.
    pub live_heap: Option<LiveHeap>,
    /// The allocators that are not reached through the recorder's `malloc` alone.
    pub linked_allocators: Vec<LinkedAllocator>,
    /// How many libraries were loaded so that they take `malloc` straight from the C library.
    pub isolated_libraries: u64,
    /// What kept the recorder from seeing where threads waited.
    pub unseen_waits: Vec<off_cpu::Obstacle>,
    /// What the runtime had to drop.
    pub losses: Vec<Loss>,
    /// The resource limits under which the recorder's share may have mattered.
    pub tight_limits: Vec<SharedLimit>,
    /// Why the program's own runtime stood in for the recorder.
    pub fallback: Option<Fallback>,
    /// Why there is no profile at all.
    pub nothing_written: Option<NothingWritten>,
}

impl Facts {
    /// Whether the recording lacks the program's start or its end.
    pub(crate) fn is_partial(&self) -> bool {
        self.delay.is_some() || self.snapshot.is_some()
    }
}

/// A recording that was made from outside its process, as by `attach`.
#[derive(Clone, Debug, Default)]
pub struct Outside {
    /// The process, if it was already running.
    pub pid: Option<u32>,
    /// What the kernel let us sample.
    pub sight: Sight,
    /// The CPU time that no sample stands for.
    pub unseen_seconds: f64,
    /// How many found no room.
    pub lost_samples: u64,
    /// Whether we had root's rights.
    pub is_root: bool,
    /// Our own executable.
    pub command: PathBuf,
}

/// What the kernel lets a user sample in another process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sight {
    /// `perf_event` is refused.
    #[default]
    Nothing,
    /// Not its system calls and page faults.
    UserCode,
    /// Those too.
    Everything,
}

/// A part of a live run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Snapshot {
    /// All that it had recorded.
    SoFar,
    /// What came after the snapshot was asked for.
    TimeRange {
        /// Seconds into the recording.
        from: f64,
        /// Whether the program ended first.
        is_cut_short: bool,
    },
}

/// A process's CPU time beside what the kernel's ticks made of it, all in seconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rhythm {
    /// The process.
    pub pid: u32,
    /// What it really used.
    pub used: f64,
    /// What the ticks that found it running come to.
    pub ticked: f64,
    /// The differences between those two in each window of its run, added up without their signs.
    pub gaps: f64,
    /// How many windows there were.
    pub windows: u32,
    /// The length of a tick.
    pub tick: f64,
}

/// Something that a profile lacks, or has twice.
#[derive(Debug)]
pub enum Loss {
    /// Calls for which the recorder had no memory.
    Calls(u64),
    /// Allocations for which it had none.
    Allocations(u64),
    /// Samples that found no free slot.
    Samples(u64),
    /// Events of an async executor that found no room in their log.
    TaskEvents(u64),
    /// Threads that got no clock.
    UnsampledThreads(u64),
    /// Programs that started where the recorder could not follow.
    EscapedPrograms(u64),
    /// Libraries that were loaded so that they cannot reach the recorder.
    UncountedLibraries(u64),
    /// Modules whose calls into prebuilt libraries could not all be counted.
    LibraryCalls(u64),
    /// Seconds of CPU time that no sample accounts for.
    OutOfReach(f64),
    /// A `-pg` program that could not load the recorder, by name if that is known.
    Unrecordable(Option<String>),
    /// An idle process that was left running.
    StillRunning {
        /// The name that the kernel gives it.
        name: String,
        /// Its id.
        pid: u32,
    },
    /// So many processes wrote a `gmon.out`, and some were forked from others.
    ForkedProfiles(u64),
    /// Repeats that wrote no `gmon.out`.
    SilentRuns(u64),
    /// A `gmon.out` that could not be read.
    UnreadFile(Error),
}

/// A resource limit that the recorder shares with the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SharedLimit {
    /// `RLIMIT_MEMLOCK`, which refused an `mlockall`.
    LockedMemory,
    /// `RLIMIT_AS`.
    Addresses,
    /// `RLIMIT_SIGPENDING`.
    Signals,
}

/// Why the recorder could not be used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fallback {
    /// There is no recorder for the system that the command runs on.
    UnsupportedSystem,
    /// There is none for the program's architecture.
    UnsupportedProgram,
    /// The program has no loader to load it.
    Static,
    /// Its C library is musl, which the recorder is not made for.
    Musl,
    /// The program started a `-pg` program that is static, for musl or for another machine.
    UnloadableChild,
    /// This runner starts the program somewhere else.
    Runner(PathBuf),
    /// The program's loader ignored it.
    NotLoaded,
    /// The system's reason for refusing shared memory.
    NoSharedMemory(String),
    /// The system's reason for refusing a file in memory.
    NotUnpacked(String),
    /// It could not be compiled for an emulated program.
    NotBuilt {
        /// The cross compiler.
        compiler: PathBuf,
        /// Its first error.
        error: String,
    },
}

/// Why the program's own runtime left no `gmon.out`.
#[derive(Debug)]
pub enum NothingWritten {
    /// What ran is a script, so the files that it left belong to no known program.
    NotAProgram {
        /// The script.
        program: PathBuf,
        /// Where the files are.
        folder: PathBuf,
        /// How many there are.
        files: u64,
    },
    /// The link lacked `-pg`.
    NotLinked,
    /// A signal ended the program.
    Killed {
        /// Its number.
        signal: u8,
        /// Its name, if it has one.
        name: Option<&'static str>,
    },
    /// The program exited, and still there is no file.
    NotFlushed,
    /// There is a file, but it cannot be read.
    UnreadFile(Error),
}

/// What counts the calls and takes the samples.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Runtime {
    /// The recorder.
    #[default]
    Builtin,
    /// The program's own, which writes `gmon.out`: the linked runtime if it has that, else glibc's.
    Glibc,
}

/// How a program ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ending {
    /// With this status.
    Exited(u8),
    /// By this signal.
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
    /// `run`, `test`, `bench` or `nextest`.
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
