//! Functions, arcs, lines and stacks, by name. Every report, the sweep and the diff read only this.

mod call_graph;
mod selection;
mod tally;
mod view;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::recording::{Sampling, Thread};

pub use view::{Inlined, View};

/// Index into [`Profile::functions`].
pub type FunctionId = usize;
/// Index into [`Profile::sources`].
pub type SourceId = usize;

/// One run, ready to be shown.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    /// The program and its arguments.
    pub command: Vec<String>,
    /// The flags that narrowed it: `--focus`, `parse`. Empty for a whole run.
    pub view: Vec<String>,
    pub sampling: Sampling,
    pub samples: u64,
    /// The sum of all [`Function::self_seconds`].
    pub cpu_seconds: f64,
    /// Unknown for a bare `gmon.out`.
    pub wall_seconds: Option<f64>,
    /// Most self time first, then most calls, then most total time.
    pub functions: Vec<Function>,
    /// One for each pair of functions, ordered by caller and callee.
    pub arcs: Vec<Arc>,
    /// Most self time first.
    pub lines: Vec<Line>,
    /// All of the time. Where totals are estimated, a stack holds no more than one real function
    /// and what was inlined into it.
    pub stacks: Vec<Stack>,
    pub threads: Vec<Thread>,
    pub sources: Vec<Source>,
}

/// A function with its compiler clones. Its inlined copies, whose calls nothing counts, are a
/// second function of the same name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Function {
    /// Demangled, without a Rust hash.
    pub name: String,
    pub module: String,
    /// Where it is defined.
    pub location: Option<Location>,
    /// Recursive calls included. `None` where nothing counted them.
    pub calls: Option<u64>,
    pub self_seconds: f64,
    /// In it and beneath it; recursion counts once.
    pub total_seconds: f64,
    pub inlined: bool,
    /// Functions that can reach each other through calls share a number, from 1.
    pub cycle: Option<usize>,
}

/// All calls from one function to another.
#[derive(Clone, Debug, PartialEq)]
pub struct Arc {
    pub caller: FunctionId,
    pub callee: FunctionId,
    /// `None` where only samples saw the arc.
    pub calls: Option<u64>,
    /// Time in and beneath the callee when called from here.
    pub seconds: f64,
}

/// A source line, as part of one function.
#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    pub function: FunctionId,
    pub location: Location,
    pub self_seconds: f64,
    /// On the line and beneath its calls.
    pub total_seconds: f64,
    pub calls: Vec<LineCall>,
}

/// The part of an [`Arc`] that starts on one line.
#[derive(Clone, Debug, PartialEq)]
pub struct LineCall {
    pub callee: FunctionId,
    pub calls: Option<u64>,
    pub seconds: f64,
}

/// The time that one thread spent with one stack.
#[derive(Clone, Debug, PartialEq)]
pub struct Stack {
    /// Index into [`Profile::threads`].
    pub thread: usize,
    /// Innermost frame first; never empty.
    pub frames: Vec<Frame>,
    pub samples: u64,
    pub seconds: f64,
}

/// A function, and the line that it had reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Frame {
    pub function: FunctionId,
    pub location: Option<Location>,
}

/// A line of a source file, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Location {
    pub source: SourceId,
    pub line: u32,
}

/// A source file that the debug information names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    /// The short form that reports show: `src/work.c`.
    pub name: String,
    /// Where the compiler found it.
    pub path: PathBuf,
    /// The file as the program was built from it.
    pub edition: Edition,
}

/// What is known of a source file's text at the time of the run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Edition {
    /// The file was not there.
    #[default]
    Unknown,
    /// The CRC-32 of its bytes.
    Checksum(u32),
    /// It had already been edited since the program was built.
    NewerThanProgram,
}

impl Profile {
    /// `seconds` as a fraction of all the time; 0 in an empty profile.
    pub fn share(&self, seconds: f64) -> f64 {
        if self.cpu_seconds > 0.0 { seconds / self.cpu_seconds } else { 0.0 }
    }

    /// `src/work.c:7`.
    pub fn place(&self, location: Location) -> String {
        format!("{}:{}", self.sources[location.source].name, location.line)
    }
}
