//! Functions, arcs, lines and stacks, by name.
#![allow(clippy::needless_update, reason = "today's structs can grow")]

use regex::Regex;

use super::each;
use super::recording::{Sampling, Thread};
use crate::costs;
pub use crate::costs::{Frame, FunctionId, Inlined};
pub use crate::source::{Edition, Location, Source, SourceId};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    pub command: Vec<String>,
    pub view: Vec<String>,
    pub sampling: Sampling,
    pub samples: u64,
    pub cpu_seconds: f64,
    pub wall_seconds: Option<f64>,
    pub functions: Vec<Function>,
    pub arcs: Vec<Arc>,
    pub lines: Vec<Line>,
    pub stacks: Vec<Stack>,
    pub threads: Vec<Thread>,
    pub sources: Vec<Source>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Function {
    pub name: String,
    pub module: String,
    pub location: Option<Location>,
    pub calls: Option<u64>,
    pub self_seconds: f64,
    pub total_seconds: f64,
    pub inlined: bool,
    pub cycle: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Arc {
    pub caller: FunctionId,
    pub callee: FunctionId,
    pub calls: Option<u64>,
    pub seconds: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    pub function: FunctionId,
    pub location: Location,
    pub self_seconds: f64,
    pub total_seconds: f64,
    pub calls: Vec<LineCall>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LineCall {
    pub callee: FunctionId,
    pub calls: Option<u64>,
    pub seconds: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stack {
    pub thread: usize,
    pub frames: Vec<Frame>,
    pub samples: u64,
    pub seconds: f64,
}

#[derive(Clone, Debug, Default)]
pub struct View {
    pub inlined: Inlined,
    pub focus: Option<Regex>,
    pub hide: Option<Regex>,
    pub pid: Option<u32>,
}

impl Profile {
    pub fn share(&self, seconds: f64) -> f64 {
        if self.cpu_seconds > 0.0 { seconds / self.cpu_seconds } else { 0.0 }
    }

    pub fn place(&self, location: Location) -> String {
        format!("{}:{}", self.sources[location.source].name, location.line)
    }

    pub(super) fn of(new: costs::Profile) -> Self {
        let function = |it: &costs::Function| Function {
            name: it.name.clone(),
            module: it.module.clone(),
            location: it.location,
            calls: it.calls,
            self_seconds: it.self_amount,
            total_seconds: it.total_amount,
            inlined: it.inlined,
            cycle: it.cycle,
        };
        let line = |it: &costs::Line| Line {
            function: it.function,
            location: it.location,
            self_seconds: it.self_amount,
            total_seconds: it.total_amount,
            calls: each(&it.calls, |&costs::LineCall { callee, calls, amount, .. }| LineCall {
                callee,
                calls,
                seconds: amount,
            }),
        };
        Self {
            view: new.view.flags(),
            sampling: Sampling::of(&new.sampling),
            samples: new.samples,
            cpu_seconds: new.amount,
            wall_seconds: new.wall_seconds,
            functions: each(&new.functions, function),
            arcs: each(&new.arcs, |&costs::Arc { caller, callee, calls, amount, .. }| Arc {
                caller,
                callee,
                calls,
                seconds: amount,
            }),
            lines: each(&new.lines, line),
            stacks: each(&new.stacks, |it| Stack {
                thread: it.thread,
                frames: it.frames.clone(),
                samples: it.samples,
                seconds: it.amount,
            }),
            command: new.command,
            threads: new.threads,
            sources: new.sources,
        }
    }

    pub(super) fn upgraded(&self) -> costs::Profile {
        let function = |(id_in_run, it): (usize, &Function)| costs::Function {
            id_in_run,
            name: it.name.clone(),
            module: it.module.clone(),
            location: it.location,
            calls: it.calls,
            self_amount: it.self_seconds,
            total_amount: it.total_seconds,
            inlined: it.inlined,
            cycle: it.cycle,
            ..Default::default()
        };
        let line = |it: &Line| costs::Line {
            function: it.function,
            location: it.location,
            self_amount: it.self_seconds,
            total_amount: it.total_seconds,
            calls: each(&it.calls, |&LineCall { callee, calls, seconds }| costs::LineCall {
                callee,
                calls,
                amount: seconds,
            }),
        };
        let stack = |it: &Stack| costs::Stack {
            thread: it.thread,
            frames: it.frames.clone(),
            samples: it.samples,
            amount: it.seconds,
            ..Default::default()
        };
        costs::Profile {
            view: costs::View::from_flags(&self.view).unwrap_or_default(),
            functions: self.functions.iter().enumerate().map(function).collect(),
            arcs: each(&self.arcs, |&Arc { caller, callee, calls, seconds }| costs::Arc {
                caller,
                callee,
                calls,
                amount: seconds,
            }),
            lines: each(&self.lines, line),
            stacks: each(&self.stacks, stack),
            threads: self.threads.clone(),
            sources: self.sources.clone(),
            ..self.upgraded_summary()
        }
    }

    /// Without the rows, for what a caller may ask once for each of them.
    pub(super) fn upgraded_summary(&self) -> costs::Profile {
        costs::Profile {
            command: self.command.clone(),
            sampling: self.sampling.upgraded(),
            samples: self.samples,
            amount: self.cpu_seconds,
            wall_seconds: self.wall_seconds,
            ..Default::default()
        }
    }
}

impl View {
    pub(super) fn upgraded(&self) -> costs::View {
        let Self { inlined, focus, hide, pid } = self.clone();
        costs::View { inlined, focus, hide, pid, ..Default::default() }
    }
}
