//! Tells what a suspended task awaited, by the primitive that its own code called.
//!
//! One that is not listed has the kind `other`, and keeps its row and its share.

use rustc_hash::FxHashMap;

use crate::events::off_cpu::WaitKind::{
    self, Accept, Blocking, Channel, Child, Condition, Disk, Events, Join, Lock, Parked, Pipe,
    Ready, Signal, Sleep, Socket, Terminal,
};
use crate::symbols::item_path::{bare, is_in};
use crate::symbols::owner::Owner;
use crate::symbols::symbolized::{Frame, FunctionId, Identity};

/// Whole paths of crates, modules and types. The first that fits counts.
const PRIMITIVES: &[(&str, WaitKind)] = &[
    ("tokio::sync::mutex", Lock),
    ("tokio::sync::rwlock", Lock),
    ("tokio::sync::once_cell", Lock),
    ("futures_util::lock", Lock),
    ("async_lock", Lock),
    ("tokio::sync::mpsc", Channel),
    ("tokio::sync::oneshot", Channel),
    ("tokio::sync::broadcast", Channel),
    ("tokio::sync::watch", Channel),
    ("futures_channel", Channel),
    ("async_channel", Channel),
    ("flume", Channel),
    ("tokio::sync::semaphore", Condition),
    ("tokio::sync::notify", Condition),
    ("tokio::sync::barrier", Condition),
    ("tokio_util::sync::cancellation_token", Condition),
    ("tokio::time::sleep", Sleep),
    ("tokio::time::interval", Sleep),
    ("tokio::fs", Disk),
    ("tokio::net::tcp::listener", Accept),
    ("tokio::net::unix::listener", Accept),
    ("tokio::net::unix::pipe", Pipe),
    ("tokio::net", Socket),
    // These hear from the task that has the socket.
    ("hyper::client", Socket),
    ("hyper::body", Socket),
    ("h2", Socket),
    ("tokio::io::stdin", Terminal),
    ("tokio::io::stdout", Terminal),
    ("tokio::io::async_fd", Events),
    ("tokio::process", Child),
    ("tokio::signal", Signal),
    ("tokio::runtime::task::join", Join),
    ("tokio::task::join_set", Join),
];

pub(crate) struct Awaited<'a> {
    functions: &'a [Identity],
    primitives: FxHashMap<FunctionId, Option<WaitKind>>,
}

impl<'a> Awaited<'a> {
    pub fn of(functions: &'a [Identity]) -> Self {
        Self { functions, primitives: FxHashMap::default() }
    }

    /// What was `seen`, made more exact by the `stack`, which is innermost first.
    pub fn kind(&mut self, seen: WaitKind, stack: impl Iterator<Item = FunctionId>) -> WaitKind {
        let stack = Vec::from_iter(stack);
        let waiter = stack.iter().position(|&it| self.is_own(it));
        let is_whole = stack.last().is_some_and(|&it| !self.functions[it].module.starts_with('['));
        let primitive = self.outermost_primitive(&stack[..waiter.unwrap_or(stack.len())]);
        match (seen, primitive) {
            _ if waiter.is_none() && is_whole => Parked,
            (Ready, _) | (Blocking, Some((_, Join))) | (_, None) => seen,
            (_, Some((_, kind))) => kind,
        }
    }

    /// Leaves the chain of awaits, without the executor around it. It ends with what was awaited, or
    /// `at_waiter`, which is the last of the user's own frames.
    pub fn trim(&mut self, frames: &mut Vec<Frame>, at_waiter: bool) {
        let functions = self.functions;
        // `select!`, `join!` and `poll_fn` poll from a closure, on the line of their own await.
        let is_closure = |it: &Identity| it.name.ends_with('}') && !it.is_async();
        if frames.iter().any(|it| functions[it.function].is_async()) {
            frames.retain(|it| !is_closure(&functions[it.function]));
        }
        let stack = Vec::from_iter(frames.iter().map(|frame| frame.function));
        let root = stack.iter().rposition(|&it| self.is_own(it) || functions[it].is_async());
        frames.truncate(root.map_or(usize::MAX, |root| root + 1));
        let waiter = stack.iter().position(|&it| self.is_own(it));
        let primitive = self.outermost_primitive(&stack[..waiter.unwrap_or(frames.len())]);
        frames.drain(..waiter.filter(|_| at_waiter).or(primitive.map(|it| it.0)).unwrap_or(0));
    }

    fn is_own(&self, function: FunctionId) -> bool {
        self.functions[function].owning_crate.owner == Owner::Project
    }

    /// A channel is built on a semaphore and a file on a task, so the outer name knows better.
    fn outermost_primitive(&mut self, stack: &[FunctionId]) -> Option<(usize, WaitKind)> {
        stack.iter().enumerate().rev().find_map(|(place, &function)| {
            let kind = self.primitives.entry(function).or_insert_with(|| {
                let path = bare(&self.functions[function].name);
                PRIMITIVES.iter().find(|(item, _)| is_in(&path, item)).map(|&(_, kind)| kind)
            });
            Some((place, (*kind)?))
        })
    }
}
