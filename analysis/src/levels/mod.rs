//! One program at several optimization levels: what each level's profile is worth.

pub mod json;
pub mod page;
pub mod text;

mod outline;
mod rows;
mod verdict;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::costs::Profile;
use crate::events::facts::Ending;
use crate::file;
use crate::finding::Finding;

pub use verdict::Verdict;

/// From the least optimized to the most.
const RANKING: [&str; 6] = ["0", "1", "z", "s", "2", "3"];

/// The levels, in the order in which they were asked for.
#[derive(Debug, Default)]
pub struct Sweep {
    /// One for each level.
    pub levels: Vec<Level>,
}

/// One optimization level.
#[derive(Debug)]
pub struct Level {
    /// What follows `-O`.
    pub name: String,
    /// The build and run at this level.
    pub attempt: Attempt,
    /// A second attempt with inlining off, where inlining emptied the first.
    pub no_inline: Option<Attempt>,
}

/// One build and run.
#[derive(Debug)]
pub enum Attempt {
    /// With the reason.
    NotBuilt(String),
    /// With the reason.
    NotRun(String),
    /// It was profiled, however the program ended.
    Ran(Box<Trial>),
}

/// A run, and how the program behaved in it.
#[derive(Debug, Default)]
pub struct Trial {
    /// Under the view that was asked for.
    pub profile: Profile,
    /// Those that were not silenced.
    pub findings: Vec<Finding>,
    /// For each function that the compiler inlined into one that ran, the name of the latter.
    /// A profile knows only of those that a sample hit.
    pub inlined_into: BTreeMap<String, String>,
    /// `None` if we stopped the program, so that its end and its output say nothing about it.
    pub behaviour: Option<Behaviour>,
    /// The checksum of the executable.
    pub program: Option<u32>,
    /// The run folder, as the user would type it.
    pub folder: PathBuf,
    /// A command that builds or profiles this level alone.
    pub command: String,
}

/// What should be the same at every level.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Behaviour {
    /// The program's exit status or signal.
    pub ending: Ending,
    /// The checksum of its output.
    pub stdout: u32,
    /// The checksum of its error output.
    pub stderr: u32,
}

/// Tells files apart. One that cannot be read counts as empty.
pub fn checksum(path: &Path) -> u32 {
    file::checksum(path).unwrap_or(0)
}

impl Attempt {
    /// The run, if it got that far.
    pub fn trial(&self) -> Option<&Trial> {
        match self {
            Self::Ran(trial) => Some(trial),
            Self::NotBuilt(_) | Self::NotRun(_) => None,
        }
    }

    fn error(&self) -> Option<&str> {
        match self {
            Self::NotBuilt(reason) | Self::NotRun(reason) => Some(reason),
            Self::Ran(_) => None,
        }
    }
}

impl Level {
    /// With no second attempt yet.
    pub fn new(name: String, attempt: Attempt) -> Self {
        Self { name, attempt, no_inline: None }
    }

    fn rank(&self) -> Option<usize> {
        RANKING.iter().position(|name| *name == self.name)
    }
}

/// An attempt under the heading that reports give it.
#[derive(Clone, Copy)]
struct Column<'a> {
    level: &'a Level,
    attempt: &'a Attempt,
    is_retry: bool,
}

impl Column<'_> {
    fn title(&self) -> String {
        format!("-O{}{}", self.level.name, if self.is_retry { " no-inline" } else { "" })
    }
}

impl Sweep {
    /// The most optimized level whose profile is still informative. Retries do not count.
    pub fn recommended(&self) -> Option<&Level> {
        let is_informative = |level: &&Level| self.verdict(&level.attempt) == Verdict::Informative;
        self.levels.iter().filter(is_informative).max_by_key(|level| level.rank())
    }

    /// The runs, with the retries last.
    pub fn trials(&self) -> impl Iterator<Item = &Trial> {
        self.columns().filter_map(|column| column.attempt.trial())
    }

    fn columns(&self) -> impl Iterator<Item = Column<'_>> {
        let levels = self.levels.iter();
        let first =
            levels.clone().map(|level| Column { level, attempt: &level.attempt, is_retry: false });
        first.chain(levels.filter_map(|level| {
            Some(Column { level, attempt: level.no_inline.as_ref()?, is_retry: true })
        }))
    }

    /// What the others are held against: the behaviour of the least optimized level that
    /// succeeded, or else of the least optimized one.
    fn reference(&self) -> Option<(&Level, Behaviour)> {
        let known =
            self.levels.iter().filter_map(|level| Some((level, level.attempt.trial()?.behaviour?)));
        known.min_by_key(|(level, behaviour)| (behaviour.ending != Ending::Exited(0), level.rank()))
    }
}

#[cfg(test)]
mod tests;
