//! Our errors, and the exit statuses.

use std::fmt::Display;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use gprof_analysis::finding::Code;

/// Something that we could not do.
pub const FAILED: u8 = 1;
/// The command line makes no sense.
pub const USAGE: u8 = 2;
/// `--deny-warnings` or `--fail-on` tripped.
pub const GATE_TRIPPED: u8 = 3;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// Why the command stops, and what the user can do next.
#[derive(Debug)]
pub struct Failure {
    /// `None` when another tool has already said it.
    pub cause: Option<String>,
    pub help: Option<String>,
    pub code: Option<Code>,
    pub status: u8,
}

impl Failure {
    pub fn new(cause: impl Display) -> Self {
        Self { cause: Some(cause.to_string()), ..Self::already_reported(FAILED) }
    }

    pub fn usage(cause: impl Display) -> Self {
        Self { status: USAGE, ..Self::new(cause) }
    }

    /// Cargo or a compiler has printed its own error; we only pass its status on.
    pub fn already_reported(status: u8) -> Self {
        Self { cause: None, help: None, code: None, status }
    }

    pub fn help(self, next_step: impl Display) -> Self {
        Self { help: Some(next_step.to_string()), ..self }
    }
}

/// For a tool that has explained its own failure.
pub fn require_success(status: ExitStatus) -> Result<()> {
    match status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default()) {
        0 => Ok(()),
        status => Err(Failure::already_reported(status as u8)),
    }
}

/// Says what was being tried when a library call failed.
pub trait OrFail<T> {
    /// Gives "cannot `action`: the library's reason".
    fn or_cannot(self, action: impl Display) -> Result<T>;
}

impl<T, E: std::error::Error> OrFail<T> for Result<T, E> {
    fn or_cannot(self, action: impl Display) -> Result<T> {
        self.map_err(|error| Failure::new(format_args!("cannot {action}: {error}")))
    }
}

impl From<gprof_analysis::Error> for Failure {
    fn from(error: gprof_analysis::Error) -> Self {
        Self { code: error.fault.code(), ..Self::new(&error).help(error.fault.help()) }
    }
}

impl From<gprof_recorder::Error> for Failure {
    fn from(error: gprof_recorder::Error) -> Self {
        match error {
            gprof_recorder::Error::Analysis(error) => error.into(),
            error => Self { help: error.help(), ..Self::new(&error) },
        }
    }
}
