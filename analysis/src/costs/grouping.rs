//! `--by`: one row for each crate, module or file.

use rustc_hash::FxHashSet;

use super::{FunctionId, Grouping, View};
use crate::events::ordered::OrderedMap;
use crate::symbols::item_path;
use crate::symbols::owner::is_rust;
use crate::symbols::symbolized::{Identity, Symbolized};

/// The groups of a run, which stand in for its functions.
pub(super) struct Groups {
    pub rows: Vec<Identity>,
    /// For each function, the row of its group.
    pub row_of: Vec<FunctionId>,
}

impl Groups {
    pub fn of(run: &Symbolized, by: Grouping) -> Self {
        let names: FxHashSet<&str> = run.functions.iter().map(|it| it.name.as_str()).collect();
        let mut rows: OrderedMap<String, Identity> = OrderedMap::default();
        let mut row_of = Vec::new();
        for function in &run.functions {
            let source = function.location.map(|location| &run.sources[location.source]);
            let has_modules = is_rust(&function.name, source.map(|source| source.path.as_path()));
            let name = match by {
                Grouping::File => source.map_or(&function.module, |source| &source.name).clone(),
                Grouping::Module if has_modules => module(function, &names),
                Grouping::Module | Grouping::Crate => function.owning_crate.krate.clone(),
            };
            let entry = rows.entry(name.clone());
            row_of.push(entry.index());
            let row = entry.or_insert_with(|| Identity {
                name,
                module: function.module.clone(),
                owning_crate: function.owning_crate.clone(),
                ..Identity::default()
            });
            row.is_recounted |= function.is_recounted;
            row.calls_partial |= function.calls_partial;
            row.owning_crate.owner = row.owning_crate.owner.min(function.owning_crate.owner);
        }
        Self { rows: rows.into_values().collect(), row_of }
    }
}

impl View {
    /// For each row of a profile of `run`, by its id there, the functions that it adds up.
    pub(crate) fn members(&self, run: &Symbolized) -> Vec<Vec<FunctionId>> {
        let groups = self.by.map(|by| Groups::of(run, by));
        let mut members = vec![Vec::new(); run.functions.len()];
        for (id, function) in run.functions.iter().enumerate() {
            if !self.own || function.owning_crate.is_own() {
                members[groups.as_ref().map_or(id, |groups| groups.row_of[id])].push(id);
            }
        }
        members
    }
}

/// A method is in the module of its type or, if that is another crate's, of its trait.
fn module(function: &Identity, functions: &FxHashSet<&str>) -> String {
    let paths = item_path::possible_modules(&function.name);
    let Some(path) = paths.iter().find(|path| path[0] == function.owning_crate.krate) else {
        return function.owning_crate.krate.clone();
    };
    // A name does not tell a module from a function with another inside.
    let mut prefixes = (2..=path.len()).map(|length| path[..length].join("::"));
    let outer = prefixes.position(|prefix| functions.contains(prefix.as_str()));
    path[..outer.map_or(path.len(), |place| place + 1)].join("::")
}
