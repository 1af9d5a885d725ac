//! How a program is to be recorded.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use gprof_analysis::events::facts::Runtime;
use gprof_analysis::symbols::timed::Matcher;

use crate::error::{Error, Result};

/// Samples for each second of a thread's CPU time.
pub(crate) const DEFAULT_RATE: u32 = 1000;
/// The same for a thread that has computed for long without sleeping.
const SLOW_RATE: u32 = 400;

/// What to record, and for how long.
#[derive(Clone, Debug)]
pub struct Options {
    /// `None` for the best one that can reach the program.
    pub runtime: Option<Runtime>,
    /// Samples for each second of a thread's CPU time; `None` for the default.
    pub rate: Option<u32>,
    /// How much of each repeat's start to leave out. Never zero.
    pub delay: Option<Duration>,
    /// For how long to record before the program is stopped.
    pub duration: Option<Duration>,
    pub repeats: u32,
    pub heap: bool,
    /// The functions whose calls are timed.
    pub latency: Matcher,
    /// Whether other programs get the same options, so that this one need not have those functions.
    pub is_one_of_several: bool,
    /// Whether to sample off-CPU time.
    pub waits: bool,
    /// Whether stubs may count the hot calls.
    pub fast_path: bool,
}

impl Options {
    /// `None` if the rate is fixed: by the user, or since only a part of the samples is wanted.
    pub(crate) fn slow_rate(&self) -> Option<u32> {
        let wants_a_part = self.delay.is_some() || self.latency.patterns().len() > 0;
        (self.rate.is_none() && !wants_a_part).then_some(SLOW_RATE)
    }

    /// How long after its start the program is stopped.
    pub(crate) fn lifetime(&self) -> Option<Duration> {
        self.duration.map(|duration| duration.saturating_add(self.delay.unwrap_or_default()))
    }
}

/// Files that stand in for the program's standard streams. `None` passes ours on.
#[derive(Clone, Debug, Default)]
pub struct Streams {
    /// Read from its start by every repeat.
    pub stdin: Option<PathBuf>,
    /// Appended to, as is `stderr`, which may be the same file.
    pub stdout: Option<PathBuf>,
    pub stderr: Option<PathBuf>,
}

impl Streams {
    pub(crate) fn connect(&self, command: &mut Command) -> Result<()> {
        let append = |path: &Path| {
            let file = File::options().create(true).append(true).open(path);
            file.map_err(|cause| Error::Unwritable { path: path.into(), cause })
        };
        if let Some(path) = &self.stdin {
            let unreadable = |cause| Error::Unreadable { path: path.into(), cause };
            command.stdin(File::open(path).map_err(unreadable)?);
        }
        if let Some(path) = &self.stdout {
            command.stdout(append(path)?);
        }
        if let Some(path) = &self.stderr {
            command.stderr(append(path)?);
        }
        Ok(())
    }
}

pub type Notify = fn(Notice<'_>);

/// What the user should hear of a recording that is no part of its profile.
pub enum Notice<'a> {
    /// The program has ended, but a profiled process that it started has not.
    WaitingFor { name: &'a str, pid: i32 },
    /// Programs without `-pg` took much of the CPU time. `names` are the busiest.
    LeftOut { seconds: f64, names: &'a [String] },
}
