//! Gives a library function the name that the program called it by, whichever code then ran.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};

use super::named::{Frame, FunctionId, Identity};
use super::resolver::{Catalogue, Kind, Place};
use crate::events::ordered::{OrderedMap, OrderedSet};
use crate::events::{Address, Import, Recording};
use crate::symbols::function_name;

#[derive(Clone, Copy)]
struct Row {
    function: FunctionId,
    symbol: Address,
    /// What the library's own symbols call the code there.
    at_symbol: FunctionId,
}

#[derive(Default)]
pub(super) struct ImportRows<'a> {
    imports: &'a [Import],
    rows: FxHashMap<usize, Row>,
    /// The imports that each call instruction has led to.
    by_site: FxHashMap<Address, Vec<usize>>,
    /// Those that may lead to other functions too.
    shared_sites: FxHashSet<Address>,
}

impl<'a> ImportRows<'a> {
    /// Adds a function to the catalogue for each name that was called. `uncertain` has the callers
    /// and callees that are joined by unknown tail calls.
    pub fn new(
        recording: &'a Recording,
        uncertain: &OrderedSet<(Address, Address)>,
        places: &OrderedMap<Address, Place>,
        catalogue: &mut Catalogue,
    ) -> Self {
        let mut new = Self { imports: &recording.imports, ..Self::default() };
        let to_others = recording.arcs.iter().filter(|arc| arc.import.is_none());
        new.shared_sites.extend(to_others.filter_map(|arc| arc.caller));
        new.shared_sites.extend(uncertain.iter().map(|&(caller, _)| caller));
        for (arc, import) in recording.arcs.iter().filter_map(|arc| Some((arc, arc.import?))) {
            new.rows.entry(import).or_insert_with(|| {
                let at_symbol = places[&arc.callee].host();
                let mut key = catalogue.functions[at_symbol].clone();
                key.0.name = function_name(&new.imports[import].symbol);
                let (function, is_new) = catalogue.functions.insert_full(key);
                if is_new {
                    catalogue.builds.push(catalogue.builds[at_symbol].clone());
                }
                Row { function, symbol: arc.callee, at_symbol }
            });
            let at_site = arc.caller.map(|site| new.by_site.entry(site).or_default());
            if let Some(at_site) = at_site.filter(|at_site| !at_site.contains(&import)) {
                at_site.push(import);
            }
        }
        new
    }

    pub fn function(&self, import: usize) -> FunctionId {
        self.rows[&import].function
    }

    /// The names by which `site` has called the library function at `symbol`.
    pub fn called_at(&self, site: Address, symbol: Address) -> impl Iterator<Item = FunctionId> {
        let rows = self.by_site.get(&site).into_iter().flatten().map(|import| self.rows[import]);
        rows.filter(move |row| row.symbol == symbol).map(|row| row.function)
    }

    /// The places of a stack, innermost first. Beneath a call of an import comes that import: in
    /// place of its variant or alias, or else above the function that it has jumped to.
    pub fn places_of<'p>(
        &self,
        stack: &[Address],
        places: &'p OrderedMap<Address, Place>,
    ) -> Vec<Cow<'p, Place>> {
        let mut named: Vec<Cow<Place>> = Vec::new();
        for (depth, &address) in stack.iter().enumerate() {
            let beneath = stack[..depth].last().filter(|callee| callee.module != address.module);
            if let Some((beneath, called)) = beneath.zip(self.by_site.get(&address))
                && let Some(callee) = named.last_mut()
            {
                let is_certain = !self.shared_sites.contains(&address);
                let is_callee = |import: &&usize| self.rows[import].at_symbol == callee.host();
                match (called.iter().find(is_callee), &called[..]) {
                    (Some(&import), _) => self.rename(callee.to_mut(), import),
                    (None, &[import])
                        if self.imports[import].has_variants
                            && (is_certain
                                || beneath.module == self.rows[&import].symbol.module) =>
                    {
                        self.rename(callee.to_mut(), import);
                    }
                    (None, &[import]) if is_certain && callee.host() != self.function(import) => {
                        let frames =
                            vec![Frame { function: self.function(import), location: None }];
                        named.push(Cow::Owned(Place { frames, kind: Kind::Function }));
                    }
                    _ => {}
                }
            }
            named.push(Cow::Borrowed(&places[&address]));
        }
        named
    }

    fn rename(&self, place: &mut Place, import: usize) {
        place.frames.last_mut().into_iter().for_each(|host| host.function = self.function(import));
        place.kind = Kind::Function;
    }

    /// Marks their rows, and those whose counts are a part: by the code, or because a stack shows
    /// a call that was not counted, as one through a pointer from `dlsym`.
    pub fn mark(
        &self,
        functions: &mut [Identity],
        recording: &Recording,
        places: &OrderedMap<Address, Place>,
    ) {
        let mut uncounted = FxHashSet::default();
        for stack in FxHashSet::from_iter(recording.sums.iter().map(|(key, _)| key.stack)) {
            let steps = recording.stacks.frames(stack).zip(recording.stacks.frames(stack).skip(1));
            let unknown = steps.filter(|(_, caller)| !self.by_site.contains_key(caller));
            uncounted.extend(unknown.map(|(callee, _)| places[&callee].host()));
        }
        for (&import, row) in &self.rows {
            let function = &mut functions[row.function];
            function.is_library = true;
            function.calls_partial |=
                self.imports[import].has_other_callers || uncounted.contains(&row.function);
        }
    }
}
