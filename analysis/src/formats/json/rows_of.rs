//! Which rows of a report belong to one measure. A wait has frames that CPU time never saw.

use rustc_hash::{FxHashMap, FxHashSet};

use super::document::{ArcRow, CalleeRow, Document, FunctionRow, LineRow};
use crate::measure::Measure;

/// A profile has the rows with some of its measure, and those that counted calls pass through.
pub(super) struct RowsOf {
    /// `None` keeps all, in a report that has only one measure.
    measure: Option<Measure>,
    /// The functions that are counted or make counted calls, with those that they are inlined into.
    on_counted_paths: FxHashSet<usize>,
    inlined: FxHashSet<usize>,
    left_out: FxHashSet<usize>,
}

impl RowsOf {
    pub fn new(document: &Document, measure: Measure) -> Self {
        let Document { functions, arcs, .. } = document;
        let inlined =
            FxHashSet::from_iter(functions.iter().filter(|it| it.inlined).map(|it| it.id));
        let mut hosts = FxHashMap::<usize, Vec<usize>>::default();
        for arc in arcs.iter().filter(|arc| inlined.contains(&arc.callee)) {
            hosts.entry(arc.callee).or_default().push(arc.caller);
        }
        let counted = functions.iter().filter(|it| it.calls.is_some()).map(|it| it.id);
        let callers = arcs.iter().filter(|arc| arc.calls.is_some()).map(|arc| arc.caller);
        let (mut pending, mut on_counted_paths) =
            (Vec::from_iter(counted.chain(callers)), FxHashSet::default());
        while let Some(function) = pending.pop() {
            on_counted_paths.insert(function);
            pending.extend(hosts.remove(&function).unwrap_or_default());
        }
        let is_others = |it: &&FunctionRow| {
            let [_, total] = it.measures.get([it.self_seconds, it.total_seconds], measure);
            let has_any = it.total_seconds != 0.0 || !it.measures.is_empty();
            has_any && total == 0.0 && !on_counted_paths.contains(&it.id)
        };
        let left_out = functions.iter().filter(is_others).map(|it| it.id).collect();
        let measure = Some(measure).filter(|_| !document.measures.is_empty());
        Self { measure, on_counted_paths, inlined, left_out }
    }

    pub fn has_function(&self, id: usize) -> bool {
        self.measure.is_none() || !self.left_out.contains(&id)
    }

    pub fn has_arc(&self, row: &ArcRow) -> bool {
        let amount = |measure| row.measures.get(row.seconds, measure);
        self.has_function(row.caller) && self.has_call(row.callee, row.calls, amount)
    }

    pub fn has_callee(&self, row: &CalleeRow) -> bool {
        self.has_call(row.callee, row.calls, |measure| row.measures.get(row.seconds, measure))
    }

    pub fn has_line(&self, row: &LineRow) -> bool {
        let total = |measure| row.measures.get([row.self_seconds, row.total_seconds], measure)[1];
        let is_others = self.measure.is_some_and(|measure| total(measure) == 0.0)
            && (row.total_seconds != 0.0 || !row.measures.is_empty());
        self.has_function(row.function)
            && (!is_others || row.callees.iter().any(|it| self.has_callee(it)))
    }

    fn has_call(&self, callee: usize, calls: Option<u64>, amount: impl Fn(Measure) -> f64) -> bool {
        let leads_to_counts =
            self.inlined.contains(&callee) && self.on_counted_paths.contains(&callee);
        self.has_function(callee)
            && (calls.is_some()
                || leads_to_counts
                || self.measure.is_none_or(|it| amount(it) != 0.0))
    }
}
