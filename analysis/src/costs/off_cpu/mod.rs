//! What each wait was for.
//!
//! A run stores the kind that the system call told. Names are read only when it is shown, so a
//! better rule also mends old runs.

mod awaited;
mod pools;
mod primitives;

use rustc_hash::FxHashMap;

use crate::events::off_cpu::WaitKind;
use crate::events::{Key, StackId};
use crate::measure::Measure;
use crate::symbols::item_path::{bare, is_in};
use crate::symbols::owner::Owner;
use crate::symbols::symbolized::{FunctionId, Symbolized};
use awaited::Awaited;

/// One function in the stack of a blocked thread.
struct Caller<'a> {
    /// Without type arguments, which say nothing of what a function does.
    path: String,
    module: &'a str,
    owner: Owner,
}

impl Caller<'_> {
    /// Whether it is `item`, or lies inside it.
    fn is_in(&self, item: &str) -> bool {
        is_in(&self.path, item)
    }
}

/// Tells the kinds of a run's waits.
pub(crate) struct Waits<'a> {
    run: &'a Symbolized,
    known: FxHashMap<(StackId, WaitKind, bool), WaitKind>,
    pub awaited: Awaited<'a>,
}

impl<'a> Waits<'a> {
    pub fn of(run: &'a Symbolized) -> Self {
        Self { run, known: FxHashMap::default(), awaited: Awaited::of(&run.functions) }
    }

    /// `None` for what is no wait.
    pub fn kind(&mut self, key: Key) -> Option<WaitKind> {
        let (run, seen) = (self.run, key.wait?);
        if key.measure == Measure::Await {
            return Some(self.awaited.kind(seen, run.functions_in(key.stack)));
        }
        let is_first_thread = run.threads[key.thread].tid == run.threads[key.thread].pid;
        let kind = self.known.entry((key.stack, seen, is_first_thread)).or_insert_with(|| {
            let stack = Vec::from_iter(run.functions_in(key.stack).map(|function| {
                let function = &run.functions[function];
                let owner = function.owning_crate.owner;
                Caller { path: bare(&function.name), module: &function.module, owner }
            }));
            let kind = primitives::refined(seen, &stack);
            if pools::is_idle(kind, &stack, is_first_thread) { WaitKind::Parked } else { kind }
        });
        Some(*kind)
    }

    /// The function by which a wait with this stack is known.
    pub fn waiter(&self, stack: StackId) -> FunctionId {
        let functions = Vec::from_iter(self.run.functions_in(stack));
        let owners = functions.iter().map(|&it| self.run.functions[it].owning_crate.owner);
        functions[Owner::nearest(owners)]
    }
}

impl Symbolized {
    /// How long its tasks were suspended, without what is set apart.
    pub(crate) fn awaited_seconds(&self) -> f64 {
        let (mut waits, apart) = (Waits::of(self), WaitKind::set_apart(Measure::Await));
        let sums = self.sums_of(Measure::Await);
        let shared =
            sums.filter(|&(key, _)| waits.kind(key).is_some_and(|it| !apart.contains(&it)));
        shared.fold(0.0, |all, (_, sum)| all + sum.amount)
    }

    /// Innermost first, inlined ones included.
    pub(crate) fn functions_in(&self, stack: StackId) -> impl Iterator<Item = FunctionId> {
        self.stack_table.frames(stack).flat_map(|site| &self.sites[site]).map(|it| it.function)
    }
}

/// Innermost first. The names that start with `app::` are the user's.
#[cfg(test)]
fn stack(names: &[&str]) -> Vec<Caller<'static>> {
    let caller = |name: &&str| {
        let path = bare(name);
        let owner = match path.split_once("::") {
            Some(("app", _)) => Owner::Project,
            Some(("std", _)) | None => Owner::Toolchain,
            Some(_) => Owner::Dependency,
        };
        Caller { path, module: "app", owner }
    };
    names.iter().map(caller).collect()
}
