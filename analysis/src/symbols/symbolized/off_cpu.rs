//! Makes the kinds of a run's waits as exact as its names allow.

use rustc_hash::FxHashSet;

use super::named::{FunctionId, Symbolized};
use crate::events::off_cpu::{self, Activity, WaitKind};
use crate::events::{Key, StackId};
use crate::measure::Measure;
use crate::symbols::owner::Owner;

impl Symbolized {
    pub(super) fn refine_waits(&mut self) {
        if !self.more_measures.contains(&Measure::Wait) {
            return;
        }
        let is_projects =
            Vec::from_iter((0..self.functions.len()).map(|it| self.owner(it) == Owner::Project));
        let by_names = |key: Key| {
            let library = self.functions_in(key.stack).take_while(|&it| !is_projects[it]);
            let names = library.map(|function| self.functions[function].name.as_str());
            Some(off_cpu::refined(key.wait?, names))
        };
        let is_step =
            |&it: &FunctionId| is_projects[it] && !self.functions[it].name.contains("{closure");
        let is_started = |key: &Key| self.threads[key.thread].tid != self.threads[key.thread].pid;
        let of_workers = self.sums_of(Measure::Wall).filter(|(key, _)| is_started(key));
        let activities = of_workers.map(|(key, sum)| {
            let mut path = Vec::from_iter(self.functions_in(key.stack).filter(is_step));
            path.reverse();
            (key, Activity { thread: key.thread, wait: by_names(key), path, seconds: sum.amount })
        });
        let (keys, activities): (Vec<_>, Vec<_>) = activities.unzip();
        let verdicts = keys.into_iter().zip(off_cpu::parked(&activities));
        let parked: FxHashSet<Key> = verdicts.filter_map(|(key, is)| is.then_some(key)).collect();
        self.sums = self.sums.regrouped(|key| {
            let wait = if parked.contains(&key) { Some(WaitKind::Parked) } else { by_names(key) };
            Some(Key { wait, ..key })
        });
    }

    /// The function by which a wait with this stack is known.
    pub fn waiter(&self, stack: StackId) -> FunctionId {
        let functions = Vec::from_iter(self.functions_in(stack));
        functions[Owner::nearest(functions.iter().map(|&function| self.owner(function)))]
    }

    /// Innermost first, inlined ones included.
    fn functions_in(&self, stack: StackId) -> impl Iterator<Item = FunctionId> {
        self.stack_table.frames(stack).flat_map(|site| &self.sites[site]).map(|it| it.function)
    }

    fn owner(&self, function: FunctionId) -> Owner {
        self.functions[function].owning_crate.owner
    }
}
