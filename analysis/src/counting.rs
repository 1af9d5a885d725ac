//! By which of its two paths the recorder counted a file's calls. Both give the same counts.

use std::fmt;

use crate::text::counted;

/// How the calls into one executable or library were counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CountedBy {
    /// The fast path.
    Stubs {
        /// The call sites that got hot, and a stub of their own.
        sites: u64,
        /// The functions whose calls stubs can count.
        functions: u64,
        /// How many of those call `mcount`, so that no site's stub can lead to them.
        late_hooks: u64,
        /// The calls that stubs counted without the hook.
        calls: u64,
    },
    /// The hook alone.
    Hook(Obstacle),
}

/// Why a file's calls could not take the fast path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Obstacle {
    /// The user asked for that.
    TurnedOff,
    /// The code is not x86-64.
    Architecture,
    /// A sanitizer has its own ideas of what may be mapped where.
    Sanitizer,
    /// There are more megabytes of code than this limit.
    TooMuchCode(u64),
    /// The file is stripped, or calls the hook in a way that we do not know.
    NothingRecognised,
    /// The system does not let a program make code.
    NoExecutableMemory,
    /// The code in memory is not what the file holds.
    ChangedCode,
    /// Addresses or shared memory are short, or too many files have stubs already.
    NoRoom,
}

impl fmt::Display for CountedBy {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Hook(obstacle) => write!(to, "by the hook alone, as {obstacle}"),
            Self::Stubs { sites, functions, late_hooks, calls } => {
                let (sites, all) =
                    (counted(sites, "hot call site"), counted(functions, "function"));
                write!(
                    to,
                    "by stubs for {all} and {sites}, which took {}",
                    counted(calls, "call")
                )?;
                match late_hooks {
                    0 => Ok(()),
                    _ => {
                        write!(to, "; -mfentry would speed up {}", counted(late_hooks, "function"))
                    }
                }
            }
        }
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        to.write_str(match self {
            Self::TurnedOff => "`--no-fast-path` is given",
            Self::Architecture => "stubs are for x86-64 only",
            Self::Sanitizer => "it is built with a sanitizer",
            Self::TooMuchCode(limit) => return write!(to, "it has over {limit} MiB of code"),
            Self::NothingRecognised => "no function with a symbol calls the hook in a known way",
            Self::NoExecutableMemory => "this system does not let a program make code",
            Self::ChangedCode => "its code in memory is not what its file holds",
            Self::NoRoom => "there is no room for stubs",
        })
    }
}
