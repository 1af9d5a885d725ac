//! What can be wrong with a file that we read or write.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use super::layout::Layout;
use crate::finding::Code;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A fault, and the file that has it.
#[derive(Debug, thiserror::Error)]
#[error("{}: {fault}", path.display())]
pub struct Error {
    /// The file.
    pub path: PathBuf,
    /// What is wrong with it.
    pub fault: Fault,
}

/// Why a file cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// The system refused to read it.
    #[error("cannot read it: {0}")]
    Unreadable(#[from] io::Error),
    /// The system refused to write it.
    #[error("cannot write it: {0}")]
    Unwritable(io::Error),
    /// Storing a run would overwrite it.
    #[error("it is in the way, and is not from a run")]
    InTheWay,
    /// It is a folder, a pipe or a device.
    #[error("it is not a regular file")]
    NotAFile,
    /// It has no bytes.
    #[error("the file is empty")]
    Empty,
    /// It is larger than the stated limit for its kind.
    #[error("it is past the limit of {0}")]
    TooLarge(&'static str),
    /// It is no ELF executable or library.
    #[error("it is not an ELF executable")]
    NotAProgram,
    /// It starts as an ELF file, and cannot be parsed.
    #[error("the executable is cut off or corrupt: {0}")]
    CorruptProgram(String),
    /// It has neither the GNU nor the BSD header.
    #[error("it is not a gmon.out file")]
    NotAGmon,
    /// It ends inside a record, at this offset.
    #[error("the file is cut off: it ends at byte {0}, where a record needs more")]
    CutOff(u64),
    /// A record makes no sense.
    #[error("the file is corrupt at byte {offset}: {what}")]
    CorruptGmon {
        /// Where the record starts.
        offset: u64,
        /// What is wrong with it.
        what: String,
    },
    /// It reads well with another pointer size or byte order.
    #[error("it is from a {found} machine, and the program is for a {expected} one")]
    OtherMachine {
        /// The file's layout.
        found: Layout,
        /// The program's.
        expected: Layout,
    },
    /// Its samples cannot be added to the earlier ones.
    #[error("it was sampled at {found}, and what came before it at {expected}")]
    MixedClocks {
        /// The file's rate and unit.
        found: String,
        /// Those of the earlier files.
        expected: String,
    },
    /// Its addresses do not fit the program.
    #[error("it was not written by this build of {}: {why}", program.display())]
    Stale {
        /// The executable that it was checked against.
        program: PathBuf,
        /// What does not fit.
        why: String,
    },
    /// The folder has no `run.json`.
    #[error("it holds no finished run")]
    NotARun,
    /// A `run.json` cannot be parsed, or contradicts itself.
    #[error("the run is cut off or corrupt: {0}")]
    CorruptRun(String),
    /// A `run.json` has a format that this release does not know.
    #[error("the run has format version {0}, which is from a later cargo-gprof")]
    LaterVersion(u64),
    /// It is some other JSON, or none.
    #[error("it is not a JSON report of cargo-gprof")]
    NotAReport,
    /// A report cannot be parsed, or contradicts itself.
    #[error("the JSON report is cut off or corrupt: {0}")]
    CorruptReport(String),
    /// A report has a schema that this release does not know.
    #[error("the JSON report has schema {0}, which is from a later version of cargo-gprof")]
    LaterSchema(u64),
}

impl Fault {
    /// The error of the file at `path`.
    pub fn in_file(self, path: &Path) -> Error {
        Error { path: path.to_owned(), fault: self }
    }

    pub(crate) fn corrupt_program(reason: impl Display) -> Self {
        Self::CorruptProgram(reason.to_string())
    }

    /// What the user can do next.
    pub fn help(&self) -> &'static str {
        match self {
            Self::Unreadable(_) | Self::NotAFile => "check the path and its permissions",
            Self::Unwritable(_) => "free some space, or choose another folder with `--out DIR`",
            Self::InTheWay => "move it, or choose another folder with `--out DIR`",
            Self::TooLarge(_) => "check that it is the right file; real profiles are far smaller",
            Self::NotAProgram | Self::NotAGmon | Self::OtherMachine { .. } => {
                "give the ELF file that was built with -pg, and the gmon.out that it wrote"
            }
            Self::CorruptProgram(_) => "copy it again, or rebuild it and run it again",
            Self::Empty | Self::CutOff(_) | Self::CorruptGmon { .. } => {
                "copy it again in binary mode, or make it again with enough disk space"
            }
            Self::MixedClocks { .. } => "report on the files of each rate separately",
            Self::Stale { .. } => "run the program again, or give the build that wrote the file",
            Self::NotARun => {
                "give a folder that `run` or `exec` made, or a program and its gmon.out files"
            }
            Self::CorruptRun(_) => "copy the run folder again, or profile the program again",
            Self::NotAReport | Self::CorruptReport(_) => {
                "write the report again with `cargo gprof report -o FILE.json`"
            }
            Self::LaterVersion(_) | Self::LaterSchema(_) => {
                "install the latest cargo-gprof to open it"
            }
        }
    }

    /// The finding that this refusal stands for.
    pub fn code(&self) -> Option<Code> {
        matches!(self, Self::Stale { .. }).then_some(Code::StaleProfile)
    }
}
