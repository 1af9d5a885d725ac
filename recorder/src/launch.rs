//! A program that is ready to run.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::Command;

use gprof_analysis::events::Member;

/// Everything needed to start a program as its build system would.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub program: PathBuf,
    /// A lasting copy to name in reports, if `program` is a temporary file.
    pub kept_at: Option<PathBuf>,
    pub arguments: Vec<OsString>,
    /// The command to name in reports, if this one is full of our own arguments.
    pub shown_as: Option<Vec<OsString>>,
    /// Set on top of our own environment.
    pub environment: Vec<(OsString, OsString)>,
    /// Where it starts, if not in our own folder.
    pub folder: Option<PathBuf>,
    /// The user's Cargo runner, whose words go before the program's.
    pub runner: Vec<OsString>,
    /// The C compiler of a cross target with its flags, for building that target's recorder.
    pub cross_compiler: Vec<OsString>,
    /// The packages of the workspace that it was built from, if we built it.
    pub members: Vec<Member>,
    /// If it is a tool that only starts the user's programs, the folder that holds those.
    pub drives: Option<PathBuf>,
}

impl Launch {
    /// The program and its arguments, for showing.
    pub fn command(&self) -> Vec<String> {
        let program = self.kept_at.as_ref().unwrap_or(&self.program);
        let started = || [&[program.into()], &self.arguments[..]].concat();
        let words = self.shown_as.clone().unwrap_or_else(started);
        words.iter().map(|word| word.to_string_lossy().into_owned()).collect()
    }
}

/// A command whose first word is the program.
pub fn command_of(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
    let mut words = words.into_iter();
    let mut command = words.next().map_or_else(|| Command::new(""), Command::new);
    command.args(words);
    command
}
