//! Why a program could not be recorded, and what the user can do next.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use gprof_analysis::render::text::printable;
use gprof_analysis::symbols::timed::{KEEP_A_CALL, Mismatch};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot start {}: {cause}", program.display())]
    Unstarted { program: PathBuf, cause: io::Error },
    /// The file for the program's stdin.
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    /// A file for the program's output.
    #[error("cannot write {}: {cause}", path.display())]
    Unwritable { path: PathBuf, cause: io::Error },
    #[error("--delay needs the recorder: the program's own runtime counts from the start")]
    DelayWithoutRecorder,
    #[error("--latency needs the recorder, which this program would run without")]
    LatencyWithoutRecorder,
    #[error("--latency cannot time calls on AArch64")]
    LatencyOnAarch64,
    #[error("{}", mismatch(.0))]
    Mismatch(Mismatch),
    #[error(transparent)]
    Analysis(#[from] gprof_analysis::Error),
}

impl Error {
    /// The next step.
    pub fn help(&self) -> Option<String> {
        match self {
            Self::Unstarted { program, cause } => help_to_start(program, cause),
            Self::Unreadable { .. } | Self::Unwritable { .. } => None,
            Self::DelayWithoutRecorder => Some(
                "link the program dynamically and leave out `--runtime glibc`, \
                 or have it call `moncontrol`"
                    .to_owned(),
            ),
            Self::LatencyWithoutRecorder => {
                Some("link it dynamically with glibc, and leave out `--runtime glibc`".to_owned())
            }
            Self::LatencyOnAarch64 => {
                Some("profile an x86-64 build, or leave out the flag".to_owned())
            }
            Self::Mismatch(Mismatch::OnlyInlined(..)) => Some(KEEP_A_CALL.to_owned()),
            Self::Mismatch(Mismatch::Nothing(_, nearest)) => {
                let names = Vec::from_iter(nearest.iter().map(|name| quoted(name)));
                Some(format!("the nearest names are {}", names.join(", ")))
            }
            Self::Analysis(error) => Some(error.fault.help().to_string()),
        }
    }
}

fn mismatch(found: &Mismatch) -> String {
    match found {
        Mismatch::OnlyInlined(pattern, name) => format!(
            "--latency {} matches only inlined code, such as {}, which has no calls to time",
            quoted(pattern),
            quoted(name)
        ),
        Mismatch::Nothing(pattern, _) => {
            format!(
                "--latency {} matches no function that the program has or calls",
                quoted(pattern)
            )
        }
    }
}

fn quoted(text: &str) -> String {
    format!("`{}`", printable(text))
}

fn help_to_start(program: &Path, cause: &io::Error) -> Option<String> {
    let is_bare_name = program.components().count() == 1;
    let help = match cause.kind() {
        ErrorKind::NotFound if is_bare_name && program.is_file() => {
            &format!("write ./{} for the one here", program.display())
        }
        ErrorKind::NotFound if program.is_file() => "its interpreter or dynamic loader is missing",
        ErrorKind::NotFound => "check the name, and build the program first",
        ErrorKind::PermissionDenied => "it must be a file that you may execute",
        _ if cause.raw_os_error() == Some(libc::ENOEXEC) => {
            "it is for another machine: copy it there, or start it through qemu-user, \
             which Cargo takes as `target.TRIPLE.runner`"
        }
        _ => return None,
    };
    Some(help.to_owned())
}
